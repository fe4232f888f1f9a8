"""PagerDuty adds a trigger to an acknowledged incident in silence, so news needs a new incident."""

import pytest

from tests.app.delivery.test_acknowledgements import acknowledge
from tests.app.pipeline.test_flapping import actions, flap, wait
from tests.support.pods import deliver, pods
from tests.support.services import PagerDuty


@pytest.fixture
def pagerduty(world, receiver):
    service = PagerDuty(world, receiver)
    service.add_channel(min_severity="warning")
    yield service
    assert service.problems == []


def take(world, alert_id):
    world.deliver()
    world.post(f"/alerts/{alert_id}/acknowledge", expect=200)
    wait(world, "10s")


def test_a_rise_after_an_acknowledgement_opens_a_new_incident_once(world, hook, pagerduty):
    take(world, hook.fire(severity="warning")["alert_id"])

    hook.fire(severity="critical")
    wait(world, "10s")
    assert actions(pagerduty) == ["trigger", "acknowledge", "resolve", "trigger"]

    wait(world, "4h")
    assert actions(pagerduty)[4:] == ["trigger"]
    assert (pagerduty.opened, len(pagerduty.open)) == (2, 1)


def test_an_acknowledged_flap_that_becomes_an_outage_opens_a_new_incident(world, hook, pagerduty):
    take(world, flap(world, hook, 4))

    hook.fire()
    wait(world, "10m")

    assert actions(pagerduty)[-3:] == ["acknowledge", "resolve", "trigger"]


def test_an_incident_that_was_not_acknowledged_stays_open(world, hook, pagerduty):
    for severity in ("warning", "critical"):
        hook.fire(severity=severity)
        wait(world, "10s")

    assert actions(pagerduty) == ["trigger", "trigger"]


@pytest.fixture
def grouped(world, receiver):
    service = PagerDuty(world, receiver)
    service.add_channel(group_by=["name"])
    yield service
    assert service.problems == []


def take_all(world):
    deliver(world)
    acknowledge(world)
    deliver(world)


def test_a_rise_in_an_acknowledged_group_opens_a_new_incident(world, hook, grouped):
    for host in "ab":
        hook.fire(host=host, severity="warning")
    take_all(world)

    hook.fire(host="a", severity="critical")
    deliver(world)

    assert actions(grouped) == ["trigger", "acknowledge", "resolve", "trigger"]
    assert "2 firing" in grouped.texts[-1]


def test_an_alert_that_joins_an_acknowledged_group_opens_one_new_incident(world, hook, grouped):
    pods(hook, range(3))
    take_all(world)
    pods(hook, [2], status="resolved")
    deliver(world, step="5m")
    assert grouped.opened == 1

    for number in (3, 4):
        pods(hook, [number])
        deliver(world)

    assert actions(grouped)[-3:] == ["resolve", "trigger", "trigger"]
    assert (grouped.opened, len(grouped.open)) == (2, 1)


def test_the_new_incident_is_acknowledged_once_the_newcomer_has_ended(world, hook, grouped):
    pods(hook, [1])
    take_all(world)
    pods(hook, [2])
    deliver(world)

    pods(hook, [2], status="resolved")
    deliver(world, step="5m")

    assert actions(grouped) == ["trigger", "acknowledge", "resolve", "trigger", "acknowledge"]


def test_an_acknowledgement_does_not_cover_a_page_that_is_on_its_way(world, hook, grouped):
    pods(hook, [1])
    deliver(world)
    acknowledge(world)
    pods(hook, [2])

    deliver(world)

    assert actions(grouped) == ["trigger", "trigger"]


def test_an_incident_that_has_closed_is_not_closed_again(world, hook, grouped):
    pods(hook, [1])
    take_all(world)
    pods(hook, [1], status="resolved")
    deliver(world, step="5m")

    pods(hook, [2])
    deliver(world)

    assert actions(grouped) == ["trigger", "acknowledge", "resolve", "trigger"]


def test_a_summary_is_opened_again_when_its_acknowledgement_has_ended(world, hook, pagerduty):
    pods(hook, range(240))
    deliver(world, rounds=14, step="11s")
    [summary] = [
        one["dedup_key"] for one in pagerduty.bodies if "Summary" in one["payload"]["summary"]
    ]
    acknowledge(world)
    deliver(world, rounds=14, step="11s")

    acknowledge(world, action="unacknowledge")
    wait(world, "4h")
    deliver(world, rounds=40, step="11s")

    told = [one["event_action"] for one in pagerduty.bodies if one["dedup_key"] == summary]
    assert told[:4] == ["trigger", "acknowledge", "resolve", "trigger"]
    assert told.count("resolve") == 1


@pytest.mark.parametrize("meanwhile", ["nothing", "acknowledged", "hours pass"])
def test_a_trigger_that_fails_after_its_resolve_is_never_given_up(world, hook, receiver, meanwhile):
    pagerduty = PagerDuty(world, receiver)
    pagerduty.add_channel(retry={"window": "1h"})
    alert_id = hook.fire(severity="critical")["alert_id"]
    take(world, alert_id)
    answer = receiver.answer
    receiver.answer = lambda one: 503 if one.body["event_action"] == "trigger" else answer(one)
    acknowledge(world, action="unacknowledge")
    wait(world, "4h")
    assert actions(pagerduty)[-1] == "resolve" and not pagerduty.open

    if meanwhile == "acknowledged":
        world.post(f"/alerts/{alert_id}/acknowledge", expect=200)
    if meanwhile == "hours pass":
        deliver(world, step="3h")
    receiver.answer = answer
    deliver(world, step="10m")

    assert len(pagerduty.open) == 1
