"""A held page says that its runbook failed, so `JobFailed` does not wake anyone again."""

import pytest

from tests.support.paging import STEPS, set_up_paging
from tests.support.runbooks import WEB, define, step

FAILS = step("restart", "false")


@pytest.fixture(autouse=True)
def _everything_gets_criticals(world, receiver):
    set_up_paging(world, receiver)
    when = "event.severity == 'critical'"
    world.post("/escalations", {"name": "db", "when": when, "steps": STEPS})
    world.post(
        "/rules", {"name": "p3", "when": when, "action": {"kind": "notify", "people": ["p3"]}}
    )
    world.post("/channels", {"name": "phones", "kind": "ntfy", "url": receiver.url, "topic": "ops"})
    world.channel(receiver, "log")


def told_of_failure(world, hook, steps, severity="critical", **rule):
    define(world, steps, **rule)
    hook.fire(severity=severity, labels=WEB)
    world.run_jobs()
    [failure] = world.items("/alerts?name=JobFailed")
    rows = world.items("/deliveries")
    return sorted(
        one["recipient"] or one["channel"] for one in rows if one["alert_id"] == failure["id"]
    )


def test_only_channels_that_wake_no_one_get_it_and_the_record_says_why(world, hook):
    assert told_of_failure(world, hook, [FAILS], hold_pages=True) == ["log"]
    event = world.items("/events?source=job")[0]
    channels = world.get(f"/events/{event['id']}/explain")["channels"]
    [phones] = [one for one in channels if one["channel"] == "phones"]
    assert "the page of alert 1 already tells of this" in phones["reason"]
    answer = world.get(f"/alerts/{event['alert_id']}/pages?person=p1")["answer"]
    assert "already tells of this" in str(answer)


@pytest.mark.parametrize(
    ("steps", "rule"),
    [
        ([FAILS], {}),
        ([FAILS, step("undrain", "false", always=True)], {"hold_pages": True}),
    ],
    ids=["no hold", "a second failure"],
)
def test_a_failure_that_no_page_tells_of_wakes_people(world, hook, steps, rule):
    assert told_of_failure(world, hook, steps, **rule) == ["log", "p1", "p3", "phones"]


def test_it_wakes_people_if_the_alert_had_no_page_to_hold(world, hook):
    world.patch("/channels/phones", {"min_severity": "critical"})

    assert "p1" in told_of_failure(world, hook, [FAILS], "warning", hold_pages=True)
