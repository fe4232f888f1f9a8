"""Reasons, explain, `why` and the console say what became of each message."""

import re

import pytest

from app.watch.monitors.catalogue.delivery import delivery_trouble
from app.watch.monitors.facts import DatabaseFacts
from tests.support.bodies import alert, group
from tests.support.visitor import Visitor


@pytest.fixture
def half_broken(world, receiver):
    for name in ("chat", "ops"):
        world.channel(receiver, name)
    receiver.answer = lambda received: 503 if received.path == "/chat" else 200


def marks(world, alert_id):
    """Each channel in "Who was notified", with its mark."""
    page = Visitor(world).signed_in_as("viewer").get(f"/alerts/{alert_id}").text
    card = page.partition("Who was notified")[2].partition("Details")[0]
    return {
        name: mark
        for mark, name in re.findall(r'(?s)aria-label="([^"]*notified[^"]*)".*?<strong>(\w+)', card)
    }


def test_a_reason_follows_its_messages(world, receiver, half_broken):
    hook = world.source("am", "alertmanager")
    event = hook.send(group(alert()))
    assert event["reason"] == "queued for chat, ops"

    world.deliver()
    world.advance("10m")
    repeat = hook.send(group({**alert(team="db"), "fingerprint": event["fingerprint"]}))
    news = "delivered to ops; failing at chat (HTTP 503)"
    assert [one["reason"] for one in world.items("/events")] == [
        news,
        f"still firing; already {news}",
    ]
    for one in (event, repeat):
        channels = world.get(f"/events/{one['id']}/explain")["channels"]
        assert [(c["sent"], c["status"]) for c in channels] == [
            (False, "failing"),
            (True, "delivered"),
        ]
    assert world.get(f"/alerts/{event['alert_id']}")["told"] == ["ops"]


def test_a_reason_that_an_earlier_release_stored_follows_them_too(world, hook, half_broken):
    event = hook.fire()
    world.sql("UPDATE events SET reason = 'sent to chat, ops'")
    world.deliver()

    assert world.get(f"/events/{event['id']}")["reason"].endswith("failing at chat (HTTP 503)")


def test_who_was_told_covers_the_whole_episode(world, hook, receiver, half_broken, cli):
    world.channel(receiver, "phone", min_severity=None)
    world.channel(receiver, "unused", min_severity=None)
    world.post("/escalations", {"name": "up", "steps": [{"after": "1m", "channels": ["phone"]}]})
    alert_id = hook.fire()["alert_id"]
    world.advance("1m")
    world.sweep("escalation")
    world.deliver()
    hook.receipts([{"name": "DiskFull"}] * 150)

    assert marks(world, alert_id) == {
        "chat": "not notified",
        "ops": "notified",
        "phone": "notified",
        "unused": "not notified",
    }
    told = cli("why", str(alert_id)).partition("Who was notified:\n")[2].partition("\n\n")[0]
    assert told.split() == [
        "failing",
        "chat:",
        "HTTP",
        "503",
        "delivered",
        "ops",
        "delivered",
        "phone",
    ]


@pytest.fixture
def unreachable(world, receiver):
    """Two failing channels that get criticals, and a working one that does not."""
    for name in ("chat", "pager"):
        world.channel(receiver, name)
    world.channel(receiver, "other", when="event.labels.team == 'web'")
    receiver.answer = lambda received: 200 if received.path == "/other" else 403


def test_a_critical_that_reaches_no_one_is_reported_on_the_other_channels(
    world, hook, receiver, unreachable
):
    hook.fire(severity="critical")
    world.deliver()
    assert world.evaluate("critical-undelivered", "4m59s") == []
    assert world.evaluate("critical-undelivered", "1s") == ["chat", "pager"]
    for _ in range(8):
        world.deliver()
        world.evaluate("channel-failing", "1m")

    about = [(one["name"], one["instance"]) for one in world.items("/alerts?source=monitor")]
    assert about == [("critical-undelivered", "chat"), ("critical-undelivered", "pager")]
    assert receiver.news() == [("fired", "critical-undelivered")] * 2
    assert world.queued("chat") == ["fired"] * 2
    assert "has not reached" in world.runtime.run(trouble)

    receiver.answer = lambda received: 200
    world.advance("1m")
    world.deliver()
    assert (world.evaluate("critical-undelivered"), world.runtime.run(trouble)) == ([], None)


def test_turning_its_channels_off_does_not_hide_it(world, hook, unreachable):
    hook.fire(severity="critical")
    for name in ("chat", "pager"):
        world.patch(f"/channels/{name}", {"enabled": False})

    assert world.evaluate("critical-undelivered", "5m") == ["chat", "pager"]


@pytest.mark.parametrize("how", ["delivered elsewhere", "acknowledged", "silenced", "a warning"])
def test_it_is_not_reported_if_no_one_is_missing_it(world, hook, unreachable, how):
    labels = {"team": "web"} if how == "delivered elsewhere" else {}
    event = hook.fire(severity="warning" if how == "a warning" else "critical", labels=labels)
    world.deliver()
    if how == "acknowledged":
        world.post(f"/alerts/{event['alert_id']}/acknowledge")
    if how == "silenced":
        world.silence(name="DiskFull")

    assert world.evaluate("critical-undelivered", "10m") == []


def trouble(work):
    return delivery_trouble(DatabaseFacts(work, work.config(), work.now()))
