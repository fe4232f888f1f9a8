"""What each channel is told when a person takes an alert on."""

import pytest

from tests.support.pods import deliver, pods
from tests.support.services import Discord, GoAlert, Ntfy, PagerDuty, Slack, Teams, Telegram


@pytest.fixture
def start(world, receiver):
    services = []

    def add(kind, **settings):
        services.append(kind(world, receiver))
        services[-1].add_channel(**settings)
        return services[-1]

    yield add
    assert [problem for service in services for problem in service.problems] == []


def acknowledge(world, *names, action="acknowledge", **body):
    """The pods with these names, or else all."""
    for alert in world.items("/alerts?state=firing"):
        if not names or alert["labels"]["pod"] in names:
            world.post(f"/alerts/{alert['id']}/{action}", body, expect=200)


def actions(pagerduty):
    return [body["event_action"] for body in pagerduty.bodies]


@pytest.mark.parametrize("kind", [Slack, Discord, Teams, Telegram])
def test_chat_shows_who_acknowledged_and_their_note(world, hook, start, kind):
    chat = start(kind, template="Not for an acknowledgement")
    pods(hook, [1])
    deliver(world)
    acknowledge(world, note="Rolling back")
    deliver(world)
    acknowledge(world, action="unacknowledge")
    deliver(world)

    _, taken, given_back = chat.texts
    assert "Acknowledged by admin: Crashing on shop/api-1" in taken and "Rolling back" in taken
    assert "Unacknowledged by admin: Crashing on shop/api-1" in given_back


@pytest.mark.parametrize("group_by", [None, ["labels.namespace"]])
def test_alerts_that_are_acknowledged_together_make_one_message(world, hook, start, group_by):
    slack = start(Slack, group_by=group_by)
    pods(hook, range(4))
    pods(hook, range(2), namespace="search")
    deliver(world, rounds=7, step="10s")
    before = len(slack.texts)
    acknowledge(world)
    deliver(world)

    [message] = slack.texts[before:]
    assert message.partition("\n")[0].endswith(": Crashing in shop, search (6 alerts)")


@pytest.mark.parametrize("kind", [Ntfy, GoAlert])
def test_no_phone_rings_for_an_acknowledgement(world, hook, start, kind):
    start(kind)
    pods(hook, [1])
    deliver(world)
    acknowledge(world)

    assert world.queued() == ["fired"]


def test_a_webhook_gets_no_new_kind_of_event(world, hook, ops):
    pods(hook, [1])
    acknowledge(world)
    acknowledge(world, action="unacknowledge")

    assert world.queued() == ["fired"]


def test_a_channel_that_never_got_the_alert_is_not_told(world, hook, start):
    slack = start(Slack)
    pods(hook, [1])
    acknowledge(world)
    matchers = [{"field": "name", "op": "=", "value": "Crashing"}]
    world.post("/silences", {"matchers": matchers, "for": "1h"})
    deliver(world)

    assert slack.texts == []


@pytest.mark.parametrize("group_by", [None, ["name"]])
def test_pagerduty_is_acknowledged_after_its_trigger(world, hook, start, group_by):
    pagerduty = start(PagerDuty, group_by=group_by)
    pods(hook, [1])
    acknowledge(world)
    deliver(world)

    assert actions(pagerduty) == ["trigger", "acknowledge"]
    assert pagerduty.acknowledged == pagerduty.open


def test_an_incident_is_acknowledged_with_its_last_alert(world, hook, start):
    pagerduty = start(PagerDuty, group_by=["name"])
    pods(hook, range(3))
    deliver(world)
    acknowledge(world, "api-0")
    deliver(world)
    assert actions(pagerduty) == ["trigger"]

    acknowledge(world, "api-1", "api-2")
    deliver(world)
    assert actions(pagerduty) == ["trigger", "acknowledge"]


def test_an_incident_is_acknowledged_once_only_acknowledged_alerts_fire(world, hook, start):
    pagerduty = start(PagerDuty, group_by=["name"])
    pods(hook, range(2))
    deliver(world)
    acknowledge(world, "api-0")
    deliver(world)
    pods(hook, [1], status="resolved")
    deliver(world)

    assert actions(pagerduty) == ["trigger", "acknowledge"]


def test_an_acknowledgement_that_was_taken_back_does_not_stop_a_page(world, hook, start):
    pagerduty = start(PagerDuty, group_by=["name"])
    pods(hook, [1])
    deliver(world)
    acknowledge(world)
    acknowledge(world, action="unacknowledge")
    deliver(world)

    assert "acknowledge" not in actions(pagerduty)


def test_a_summarys_incident_is_acknowledged_too(world, hook, start):
    pagerduty = start(PagerDuty)
    pods(hook, range(240))
    deliver(world, rounds=14, step="11s")
    assert sum(text.startswith("Summary") for text in pagerduty.texts) == 1

    acknowledge(world)
    deliver(world, rounds=14, step="11s")
    assert pagerduty.acknowledged == pagerduty.open
    assert actions(pagerduty).count("acknowledge") == len(pagerduty.open)


def test_a_flapping_alert_keeps_its_groups_incident_open(world, hook, start):
    pagerduty = start(PagerDuty, group_by=["name"])
    pods(hook, [1])
    for _ in range(4):
        pods(hook, [2])
        deliver(world, rounds=1)
        pods(hook, [2], status="resolved")
        deliver(world, rounds=1)
    pods(hook, [1], status="resolved")
    deliver(world)
    assert len(pagerduty.open) == 1

    world.advance("10m")
    world.sweep("review")
    deliver(world)
    assert not pagerduty.open
