"""A severity that keeps falling and rising is flapping too."""

import pytest

from tests.app.pipeline.test_flapping import flap, wait
from tests.support.bodies import alert, group
from tests.support.paging import STEPS, set_up_paging
from tests.support.receiver import Receiver
from tests.support.services import PagerDuty


@pytest.fixture
def pagerduty(world, receiver):
    service = PagerDuty(world, receiver)
    service.add_channel(min_severity="critical")
    yield service
    assert service.problems == []


@pytest.fixture
def program(world, authority):
    receiver = Receiver(authority).start()
    world.channel(receiver, "program", min_severity="critical")
    yield receiver
    receiver.stop()


@pytest.fixture(params=["generic", "alertmanager"])
def report(request, world):
    """Reports the one condition at a severity. Returns the id of its alert."""
    hook = world.source("swinging", request.param, dedup_window="30s")
    began = world.now

    def report(severity):
        if request.param == "generic":
            hook.fire(severity=severity)
        else:
            hook.receipts(group({**alert(starts=began, severity=severity), "fingerprint": "a1"}))
        wait(world, "1m")
        return world.items("/alerts?state=firing")[0]["id"]

    return report


def swing(report, times):
    for _ in range(times):
        report("critical")
        alert_id = report("warning")
    return alert_id


def test_a_pager_hears_of_it_once_and_a_webhook_gets_every_rise(world, report, pagerduty, program):
    alert_id = swing(report, 20)

    assert ["Flapping" in text for text in pagerduty.texts] == [False, False, True]
    assert len(program.accepted) == 20
    assert world.get(f"/alerts/{alert_id}")["flapping"]
    assert "nothing new goes to ops" in str(world.items(f"/alerts/{alert_id}/timeline"))


def test_an_acknowledgement_covers_it_until_it_stays_critical(world, report, pagerduty, program):
    world.post(f"/alerts/{swing(report, 3)}/acknowledge", expect=200)
    wait(world, "10s")

    swing(report, 10)
    assert (pagerduty.opened, pagerduty.ringing) == (1, set())
    assert len(program.accepted) == 13

    report("critical")
    wait(world, "9m")
    assert len(pagerduty.open) == len(pagerduty.ringing) == 1


def test_a_rise_after_ten_calm_minutes_pages_again(world, report, pagerduty):
    world.post(f"/alerts/{swing(report, 4)}/acknowledge", expect=200)
    wait(world, "10m")
    assert not pagerduty.ringing

    report("critical")

    assert len(pagerduty.ringing) == 1


def test_a_rise_above_the_severities_that_flap_pages_at_once(world, report, pagerduty):
    world.patch("/channels/ops", {"min_severity": "warning"})
    for severity in ["warning", "info"] * 4:
        alert_id = report(severity)
    world.post(f"/alerts/{alert_id}/acknowledge", expect=200)
    wait(world, "10s")

    report("critical")

    assert len(pagerduty.ringing) == 1


def test_flaps_of_changing_severity_are_quiet_too(world, hook, pagerduty):
    for severity in ["warning", "critical"] * 6:
        last = flap(world, hook, 1, severity=severity)
    world.post(f"/alerts/{last}/acknowledge", expect=200)
    wait(world, "10s")
    heard = pagerduty.texts
    assert len(heard) <= 7

    for severity in ["warning", "critical"] * 6:
        flap(world, hook, 1, severity=severity)
    assert pagerduty.texts == heard

    wait(world, "10m")
    assert not pagerduty.open


@pytest.mark.parametrize("paged_by", ["escalation", "rule"])
def test_a_person_is_not_paged_at_each_return(world, report, receiver, paged_by):
    set_up_paging(world, receiver)
    when = "event.severity == 'critical'"
    if paged_by == "rule":
        world.post(
            "/rules", {"name": "db", "when": when, "action": {"kind": "notify", "people": ["p1"]}}
        )
    else:
        world.post("/escalations", {"name": "db", "when": when, "steps": STEPS[:1]})
    swing(report, 6)
    pages = len(receiver.accepted)
    assert pages

    swing(report, 6)

    assert len(receiver.accepted) == pages
