"""Flapping, judged by what a pager, a chat channel and a webhook receive."""

import pytest

from tests.support.bodies import alert, group
from tests.support.receiver import Receiver
from tests.support.services import PagerDuty, Slack

STEP = {"name": "on-call", "steps": [{"after": "10m", "channels": ["second"]}]}


@pytest.fixture
def pagerduty(world, receiver):
    service = PagerDuty(world, receiver)
    service.add_channel()
    yield service
    assert service.problems == []


@pytest.fixture
def other_receiver(authority):
    receiver = Receiver(authority).start()
    yield receiver
    receiver.stop()


def wait(world, duration):
    world.advance(duration)
    for sweep in ("review", "escalation", "outbox"):
        world.sweep(sweep)
    world.deliver()


def flap(world, hook, times, **fields):
    """Each flap takes two minutes. Returns the id of the last alert, which has ended."""
    for _ in range(times):
        alert_id = hook.fire(**fields)["alert_id"]
        wait(world, "1m")
        hook.resolve(**fields)
        wait(world, "1m")
    return alert_id


def flap_at_once(hook, times, **fields):
    for _ in range(times):
        alert_id = hook.fire(**fields)["alert_id"]
        hook.resolve(**fields)
    return alert_id


def actions(pagerduty):
    return [body["event_action"] for body in pagerduty.bodies]


def test_a_pager_hears_of_flapping_once_and_a_webhook_gets_every_change(
    world, hook, pagerduty, other_receiver
):
    world.channel(other_receiver, "program")
    last = flap(world, hook, 11)

    assert actions(pagerduty) == ["trigger", "resolve"] * 2 + ["trigger"]
    assert ["flapping" in text.lower() for text in pagerduty.texts] == [False] * 4 + [True]
    assert [event for event, _ in other_receiver.news()] == ["fired", "resolved"] * 11
    shown = world.get(f"/alerts/{last}")
    assert (shown["state"], shown["flapping"]) == ("resolved", True)
    assert shown["resolve_held_until"] == world.at("9m").isoformat()

    world.restart()
    wait(world, "8m59s")
    assert pagerduty.open
    wait(world, "1s")
    assert not pagerduty.open and len(other_receiver.accepted) == 22
    assert not world.get(f"/alerts/{last}")["flapping"]
    reason = world.items(f"/alerts/{last}/timeline")[-1]["reason"]
    assert reason == "stopped flapping: it stayed resolved for 10m; delivered to ops"


def test_why_says_that_a_flap_and_its_resolve_were_kept_back(world, hook, pagerduty):
    first = flap(world, hook, 3)
    events = [hook.fire(), hook.resolve()]

    firing, resolve = (world.get(f"/events/{event['id']}/explain") for event in events)

    assert firing["reason"] == f"flapping since alert {first}, so nothing new goes to ops"
    assert firing["channels"][0]["reason"] == "it already knows that the alert is flapping"
    until = f"{world.at('10m'):%H:%M}"
    assert resolve["reason"].startswith("resolved; flapping, so the resolve for ops is held until")
    assert resolve["reason"].endswith(until)
    assert "held" in resolve["channels"][0]["reason"]


def test_three_firings_in_more_than_30_minutes_are_not_flapping(world, hook, pagerduty):
    for _ in range(4):
        flap(world, hook, 1)
        wait(world, "13m1s")
    assert actions(pagerduty) == ["trigger", "resolve"] * 4


def test_a_rise_and_ten_minutes_of_unbroken_firing_are_announced(world, hook, other_receiver):
    slack = Slack(world, other_receiver)
    slack.add_channel(group_by=None)
    flap(world, hook, 4)
    hook.fire(severity="critical")
    wait(world, "6m")
    hook.fire(severity="critical")
    wait(world, "3m59s")
    assert len(slack.texts) == 6 and "critical" in slack.texts[-1].lower()

    wait(world, "1s")
    assert len(slack.texts) == 7 and "without a break" in slack.texts[-1]
    wait(world, "1h")
    hook.resolve()
    wait(world, "1s")
    assert len(slack.texts) == 8 and "Resolved" in slack.texts[-1]


def test_escalation_counts_from_the_first_firing_and_reaches_a_short_flap(
    world, hook, pagerduty, other_receiver
):
    Slack(world, other_receiver).add_channel(name="second", min_severity=None)
    world.post("/escalations", STEP)
    flap(world, hook, 5)
    assert world.queued("second") == []

    flap_at_once(hook, 3)
    assert world.queued("second") == ["fired"]
    wait(world, "10m")
    assert world.queued("second") == ["fired", "resolved"]


def test_reminders_keep_their_period_across_flaps(world, hook, pagerduty):
    world.patch("/channels/ops", {"remind_every": "15m"})
    flap(world, hook, 20)
    assert world.queued()[4:] == ["fired", "reminder", "reminder"]


def test_the_link_of_the_first_flap_acknowledges_them_all_until_it_keeps_firing(
    world, hook, pagerduty, other_receiver
):
    world.channel(other_receiver, "second", min_severity=None)
    world.channel(other_receiver, "program")
    world.post("/escalations", STEP)
    paged = flap(world, hook, 3)
    latest = flap(world, hook, 1)

    assert world.get(f"/alerts/{paged}")["actions"]["acknowledge"]["allowed"]
    answer = world.post(f"/alerts/{paged}/acknowledge")
    assert (answer["id"], answer["acknowledged"]) == (latest, True)
    world.post(f"/alerts/{paged}/acknowledge", expect=409)
    flap(world, hook, 8)
    assert world.queued("second") == [] and len(world.queued("program")) == 24

    alert_id = hook.fire()["alert_id"]
    assert world.get(f"/alerts/{alert_id}")["acknowledged"]
    wait(world, "10m")
    assert not world.get(f"/alerts/{alert_id}")["acknowledged"]
    assert "without a break" in pagerduty.texts[-2]
    wait(world, "10m")
    assert world.queued("second") == ["fired"]


@pytest.mark.parametrize("is_firing", [True, False])
def test_closing_sends_the_held_resolve_at_once_and_counts_from_zero(
    world, hook, pagerduty, is_firing
):
    alert_id = flap(world, hook, 4)
    if is_firing:
        hook.fire()
    world.post(f"/alerts/{alert_id}/close")
    wait(world, "1s")
    assert not pagerduty.open

    flap(world, hook, 1)
    assert actions(pagerduty)[-2:] == ["trigger", "resolve"]


def test_a_firing_that_beats_a_late_sweep_is_announced(world, hook, pagerduty):
    flap(world, hook, 3)
    world.advance("1h")
    hook.fire()
    wait(world, "1s")
    assert actions(pagerduty)[-2:] == ["resolve", "trigger"] and pagerduty.open


def test_a_page_is_sent_although_its_flap_ended_first(world, hook, pagerduty):
    flap_at_once(hook, 3)
    wait(world, "1s")
    assert pagerduty.open


@pytest.mark.parametrize("obstacle", ["silence", "turned off"])
def test_a_withdrawn_page_is_sent_during_a_later_flap(world, hook, pagerduty, obstacle):
    flap_at_once(hook, 3)
    if obstacle == "silence":
        world.silence("5m", name="DiskFull")
    else:
        world.patch("/channels/ops", {"enabled": False})
    flap(world, hook, 2)
    assert not pagerduty.open

    world.patch("/channels/ops", {"enabled": True})
    hook.fire()
    wait(world, "2m")
    assert pagerduty.open


def test_an_incident_closes_although_the_last_flaps_own_page_was_withdrawn(world, hook, pagerduty):
    flap(world, hook, 3)
    hook.fire(severity="critical")
    world.silence(name="DiskFull")
    wait(world, "1m")
    hook.resolve()
    wait(world, "10m")
    assert not pagerduty.open


@pytest.mark.parametrize("is_firing", [True, False])
def test_a_grouped_incident_stays_open_for_its_flapping_alert(world, hook, pagerduty, is_firing):
    world.patch("/channels/ops", {"group_by": ["name"]})
    hook.fire(host="steady")
    flap(world, hook, 4, host="flapper")
    if is_firing:
        hook.fire(host="flapper")
    hook.resolve(host="steady")
    wait(world, "2m")
    assert pagerduty.open

    hook.resolve(host="flapper")
    wait(world, "10m")
    wait(world, "2m")
    assert not pagerduty.open and pagerduty.opened == 1


def test_a_flapping_alert_that_was_never_paged_does_not_keep_an_incident_open(
    world, hook, pagerduty
):
    world.patch("/channels/ops", {"group_by": ["name"]})
    hook.fire(host="steady")
    wait(world, "2m")
    flap_at_once(hook, 3, host="flapper")
    world.silence(host="flapper")
    wait(world, "2m")
    hook.resolve(host="steady")
    for _ in range(2):
        wait(world, "10m")
    assert pagerduty.opened == 1 and not pagerduty.open


def test_an_acknowledgement_between_two_flaps_reaches_the_pager_and_can_be_taken_back(
    world, hook, pagerduty, other_receiver
):
    world.channel(other_receiver, "second", min_severity=None)
    world.post("/escalations", STEP)
    path = f"/alerts/{flap(world, hook, 4)}"
    world.post(f"{path}/acknowledge")
    wait(world, "10s")
    assert actions(pagerduty)[-1] == "acknowledge"

    world.post(f"{path}/unacknowledge")
    flap(world, hook, 5)
    assert world.queued("second") == []
    hook.fire()
    assert world.queued("second") == ["fired"]


def test_firings_whose_resolves_were_lost_flap_too(world, pagerduty):
    hook = world.source("am", "alertmanager")
    for _ in range(6):
        hook.send(group(alert("Crash", starts=world.now)))
        wait(world, "6m")
    assert actions(pagerduty) == ["trigger"] * 3

    hook.send(group(alert("Crash", "resolved", starts=world.at("-6m"), ends=world.now)))
    wait(world, "10m")
    assert not pagerduty.open


def test_a_fallback_takes_over_a_page_whose_flap_has_ended(world, hook, pagerduty, other_receiver):
    backup = PagerDuty(world, other_receiver)
    backup.add_channel(name="second", min_severity=None)
    world.patch("/channels/ops", {"fallback": "second"})
    pagerduty.next_answers = [503] * 100
    flap_at_once(hook, 4)
    for _ in range(3):
        wait(world, "1m")
        world.sweep("fallback")
    wait(world, "1s")
    assert backup.open

    wait(world, "10m")
    assert not backup.open


def test_an_expiry_is_held_like_a_resolve(world, pagerduty):
    hook = world.source(resolve_after="1m")
    for _ in range(4):
        hook.fire()
        wait(world, "3m")
        world.sweep("expiry")
    wait(world, "1s")
    assert actions(pagerduty) == ["trigger", "resolve"] * 2 + ["trigger"]
    wait(world, "10m")
    assert not pagerduty.open


def test_quiet_flaps_spend_nothing_of_a_notify_rules_cap(world, hook, pagerduty):
    world.patch("/channels/ops", {"min_severity": None})
    world.rule(daily_cap=4)
    flap(world, hook, 6)
    assert hook.fire("Other")["outcome"] == "notified"


def test_retention_keeps_a_held_resolve_and_then_forgets_the_condition(world, hook, pagerduty):
    flap(world, hook, 4)
    world.advance("400d")
    for _ in range(3):
        world.sweep("retention")
    wait(world, "1s")
    assert not pagerduty.open

    world.sweep("retention")
    assert world.sql("SELECT key FROM flaps") == []
