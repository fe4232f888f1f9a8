"""`decide`, called directly. These tests need no server."""

import copy
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from app.config_files.document import config_of, read_entries
from app.decide.core import decide
from app.decide.model import Ids, State, input_of
from app.decide.needs import accounts_needed
from app.domain.events.model import FIRING, RESOLVED, Cause, Event, dedup_key
from app.domain.policies.silence import Silence
from app.domain.policies.silence_request import SilenceRequestSchema
from app.domain.rules.guardrails import Budget
from tests.app.decide.purity import calls_to_the_outside

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
RESTART = {
    "name": "restart",
    "when": "event.name == 'Down'",
    "action": {"kind": "shell", "argv": ["true"]},
}
NODE_DOWN = {
    "name": "node-down",
    "while_firing": "event.name == 'NodeDown'",
    "inhibit": "event.name == 'Down'",
    "equal": ["host"],
}


class Story:
    """One configuration, with its state and its clock."""

    def __init__(self, **sections):
        channel = {"name": "ops", "kind": "slack", "url_ref": "TOCSIN_SECRET_OPS"}
        usual = {"sources": [{"name": "prod", "kind": "generic"}], "channels": [channel]}
        self.config = config_of(read_entries({**usual, **sections}))
        self.state = State(event_ids=Ids(range(1, 100)), job_ids=Ids(range(1, 100)))
        self.now = NOON

    def needs(self, *inputs):
        return accounts_needed(self.config, self.state, inputs, self.now)

    def decide(self, *inputs, minutes_later=0):
        self.now += timedelta(minutes=minutes_later)
        for account in self.needs(*inputs):
            self.state.budgets.setdefault(account, Budget())
        return decide(self.config, self.state, inputs, self.now)

    def silence_host(self, host, duration):
        matchers = [{"field": "host", "value": host}]
        request = SilenceRequestSchema().load({"matchers": matchers, "for": duration})
        silence = Silence(1, request.matchers, self.now, self.now + request.duration)
        self.config = self.config.with_silences([silence])


def alert(name="Down", host="web-1", status=FIRING, severity="warning", **follow_up):
    event = Event(
        source="prod", kind="generic", name=name, host=host, status=status, severity=severity
    )
    return input_of(follow_up.pop("cause", Cause.RECEIVED), dedup_key(event), event, **follow_up)


def outcomes(changes):
    return [receipt and receipt.outcome for receipt in changes.receipts]


def messages(changes):
    return [f"{delivery.kind} {delivery.channel}" for delivery in changes.deliveries]


def test_a_channel_gets_the_alert_once_then_a_rise_in_severity_then_the_resolve():
    changes = Story().decide(alert(), alert(), alert(severity="critical"), alert(status=RESOLVED))

    assert outcomes(changes) == ["notified", "duplicate", "notified", "notified"]
    assert messages(changes) == ["fired ops", "fired ops", "resolved ops"]
    assert changes.events[1].reason == "duplicate of event 1 within 5m"


def test_a_resolve_without_an_open_alert_is_only_recorded():
    changes = Story().decide(alert(status=RESOLVED))

    assert (outcomes(changes), messages(changes)) == (["recorded"], [])


def test_an_acknowledged_alert_is_not_sent_again_until_its_severity_rises():
    story = Story()
    story.decide(alert(), alert(cause=Cause.ACKNOWLEDGED, alert_id=1, by="admin"))

    assert messages(story.decide(alert(), minutes_later=10)) == []
    assert messages(story.decide(alert(severity="critical"))) == ["fired ops"]


def test_a_silenced_alert_is_sent_and_fixed_only_once_the_silence_ends():
    story = Story(rules=[RESTART])
    story.silence_host("web-1", "1h")
    recheck = alert(cause=Cause.REVIEWED, alert_id=1)

    silenced = story.decide(alert())
    assert (outcomes(silenced), silenced.jobs, silenced.fires) == (["silenced"], [], [])
    assert outcomes(story.decide(recheck, minutes_later=59)) == [None]
    released = story.decide(recheck, minutes_later=1)
    assert (outcomes(released), messages(released)) == (["queued"], ["fired ops"])


def test_an_alert_is_inhibited_even_if_its_inhibitor_comes_later_in_the_batch():
    story = Story(inhibitions=[NODE_DOWN])

    changes = story.decide(alert(), alert(host="web-2"), alert("NodeDown"))

    assert outcomes(changes) == ["inhibited", "notified", "notified"]


def test_a_cooldown_holds_back_the_next_job_until_it_is_over():
    story = Story(rules=[{**RESTART, "cooldown": "10m"}])

    first = story.decide(alert(), alert(host="web-2"))

    assert outcomes(first) == ["queued", "cooldown"]
    assert first.events[1].reason == "cooldown 10m, next eligible 12:10"
    assert outcomes(story.decide(alert(host="web-3"), minutes_later=10)) == ["queued"]


def test_a_daily_cap_stops_jobs_and_raises_one_alert():
    story = Story(rules=[{**RESTART, "cooldown": "1s", "daily_cap": 2}])

    batches = [story.decide(alert(host=f"web-{n}"), minutes_later=1) for n in range(4)]

    assert [outcomes(one) for one in batches] == [["queued"], ["queued"], ["capped"], ["capped"]]
    assert [one.name for one in story.state.alerts.values()].count("DailyCapReached") == 1
    *_, cap_alert = batches[2].bodies.values()
    assert b"even those that never started" in cap_alert


def test_a_short_cooldown_gives_its_end_to_the_second():
    changes = Story(rules=[{**RESTART, "cooldown": "3s"}]).decide(alert(), alert(host="web-2"))

    assert changes.events[1].reason == "cooldown 3s, next eligible 12:00:03"


def test_a_resolve_withdraws_a_pending_approval():
    story = Story(rules=[{**RESTART, "require_approval": True}])

    assert outcomes(story.decide(alert())) == ["awaiting_approval"]
    assert story.decide(alert(status=RESOLVED)).cancelled_jobs == {"its alert resolved": [1]}


def test_only_an_event_that_can_reach_a_guarded_rule_needs_a_budget():
    story = Story(rules=[RESTART])
    story.decide(alert())
    story.silence_host("web-2", "1h")

    assert story.needs(alert(), alert("Other"), alert(host="web-2")) == {}
    assert "restart" in story.needs(alert(host="web-3"))
    # After the resolve, the same firing is no longer a duplicate.
    assert "restart" in story.needs(alert(status=RESOLVED), alert())


def test_a_decision_counts_the_ids_that_it_lacked():
    story = Story(rules=[RESTART])
    story.state = State(event_ids=Ids([7]))

    story.decide(alert())

    assert (story.state.event_ids.missing, story.state.job_ids.missing) == (0, 1)


def busy_story():
    story = Story(rules=[{**RESTART, "cooldown": "1s", "daily_cap": 1}], inhibitions=[NODE_DOWN])
    story.silence_host("web-3", "1h")
    story.decide(alert())
    inputs = [alert(host=f"web-{n}") for n in range(1, 5)]
    return story, [*inputs, alert("NodeDown", "web-4"), alert(status=RESOLVED)]


def test_the_same_state_and_inputs_give_the_same_changes():
    story, inputs = busy_story()
    twin = copy.copy(story)
    twin.state = copy.deepcopy(story.state)

    assert story.decide(*inputs, minutes_later=1) == twin.decide(*inputs, minutes_later=1)


def test_deciding_touches_no_database_socket_process_or_clock():
    story, inputs = busy_story()

    with calls_to_the_outside() as calls:
        changes = story.decide(*inputs, minutes_later=1)

    assert outcomes(changes) == [
        *("duplicate", "capped", "silenced", "inhibited", "notified", "notified")
    ]
    assert calls == set()


@pytest.mark.parametrize(
    "impure", [lambda: socket.socket().close(), lambda: subprocess.run(["true"], check=True)]
)
def test_a_call_to_the_outside_would_be_noticed(impure):
    with calls_to_the_outside() as calls:
        impure()

    assert calls
