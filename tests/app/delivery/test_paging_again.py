"""PagerDuty adds a trigger to an acknowledged incident in silence, so news needs a new incident."""

import pytest

from tests.app.pipeline.test_flapping import actions, flap, wait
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
