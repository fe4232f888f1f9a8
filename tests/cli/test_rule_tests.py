import pytest

from tests.support.command_line import write

CONFIG = """
sources: [{name: prod, kind: generic, resolve_after: 1h, watchdog_timeout: 10m}]
channels: [{name: ops, kind: slack, url_ref: TOCSIN_SECRET_OPS}]
rules:
  - {name: fix, when: event.name == 'B', action: {kind: shell, argv: [x]}, require_approval: true}
"""


def run(offline, steps, code=0):
    write("tocsin.yaml", CONFIG)
    write(
        "tests.yaml", "tests:\n- name: story\n  timeline:\n" + "".join(f"  - {s}\n" for s in steps)
    )
    return offline("config test .", code=code)


def test_a_wrong_expectation_fails_with_its_line_and_what_happened(offline):
    steps = [
        "event: {name: A}",
        "{event: {name: A}, expect: {outcome: notified, messages: [ops], jobs: [fix], reason: x}}",
    ]

    reason = "duplicate of event 1 within 5m"
    assert run(offline, steps, code=1).splitlines()[:5] == [
        "FAIL story",
        f"     tests.yaml:5: outcome: expected notified, got duplicate ({reason})",
        f"     tests.yaml:5: reason: expected it to contain 'x', got '{reason}'",
        "     tests.yaml:5: jobs: expected [fix], got []",
        "     tests.yaml:5: messages: expected [ops], got []",
    ]


@pytest.mark.parametrize(
    "steps",
    [
        [
            "silence: {matchers: [{field: name, value: A}], for: 10m}",
            "{event: {name: A}, expect: {outcome: silenced}}",
            "{at: 10m, expect: {messages: [ops]}}",
            "{at: 1h, expect: {messages: [resolved ops]}}",
        ],
        [
            "{event: {name: B}, expect: {outcome: awaiting_approval, jobs: [fix]}}",
            "{at: 20m, event: {name: B}, expect: {outcome: awaiting_approval, jobs: []}}",
            "approve: fix",
            "{at: 25m, event: {name: B}, expect: {jobs: [fix]}}",
            "{close: {name: B}, expect: {messages: [resolved ops]}}",
        ],
        [
            "{event: {name: Watchdog}, expect: {messages: []}}",
            "{at: 10m, expect: {messages: [ops]}}",
        ],
    ],
)
def test_silences_expiry_approvals_and_watchdogs_take_their_course(offline, steps):
    assert run(offline, steps).endswith("1 passed, 0 failed.\n")


def test_a_timeline_can_flap_and_take_back_an_acknowledgement(offline):
    flap = ["event: {name: A}", "event: {name: A, status: resolved}"]
    steps = [
        *flap * 2,
        "{event: {name: A}, expect: {reason: flapping, messages: [ops]}}",
        "{at: 1m, event: {name: A, status: resolved}, expect: {reason: held, messages: []}}",
        "{acknowledge: {name: A}, expect: {messages: []}}",
        "{unacknowledge: {name: A}, expect: {reason: start again}}",
        "{at: 10m59s, expect: {messages: []}}",
        "{at: 11m, expect: {messages: [resolved ops]}}",
    ]
    assert run(offline, steps).endswith("1 passed, 0 failed.\n")


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        (["event: {name: A}"], "could never fail"),
        (["{event: {name: A}, expect: {mesages: []}}"], "Did you mean messages?"),
        (["{event: {name: A, source: prd}, expect: {jobs: []}}"], "Did you mean prod?"),
        (["{expect: {messages: [opps]}}"], "tests.yaml:4: test story: timeline.0.expect.messages"),
        (["{approve: fix, expect: {jobs: []}}"], "No approval of rule fix is pending"),
        (["{at: 5m, expect: {jobs: []}}", "{at: 1m}"], "in time order"),
    ],
)
def test_a_badly_written_test_is_refused(offline, steps, problem):
    assert problem in run(offline, steps, code=1)
