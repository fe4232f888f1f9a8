from datetime import UTC, datetime

import pytest

from app.domain.channels.webhook.channel import WebhookChannel
from tests.support.contacts import deliver_after, page
from tests.support.paging import set_up_paging


@pytest.fixture(autouse=True)
def p1_on_call(world, receiver):
    set_up_paging(world, receiver)
    world.sweep("handovers")


def told(world, receiver):
    """Path, person and text of each hand-over message since the last call."""
    receiver.accepted.clear()
    world.sweep("handovers")
    world.sweep("handovers")
    world.deliver()
    found = [one for one in receiver.accepted if one.body["event"] == "handover"]
    return sorted((one.path, one.body["recipient"]["person"], one.body["text"]) for one in found)


def test_both_people_are_told_once_with_what_is_still_open(world, hook, receiver):
    world.set_clock(datetime(2027, 1, 8, 22, 30, tzinfo=UTC))
    world.post(f"/alerts/{page(world, hook, 'Slow', severity='warning')}/acknowledge")
    page(world, hook)
    page(world, hook, "Over")
    hook.resolve("Over")
    hook.fire("NeverPaged")
    deliver_after(world)
    assert told(world, receiver) == []
    world.advance("30m")
    still_open = (
        "Still open (2):\n• Critical · DiskFull · not acknowledged\n"
        "• Warning · Slow · acknowledged by admin"
    )
    begins = "You are on call for db until Mon 11 Jan 00:00 CET\nYou take over from p1."
    assert told(world, receiver) == [
        ("/push", "p1", f"You are no longer on call for db\np3 has taken over.\n{still_open}"),
        ("/push", "p3", f"{begins}\n{still_open}"),
    ]
    assert told(world, receiver) == []


def test_an_override_is_a_handover_when_it_begins_and_ends(world, receiver):
    world.post("/rotas/db/overrides", {"person": "p2", "for": "1h"})
    began = told(world, receiver)
    assert [(who, "override by admin" in text) for _, who, text in began] == [
        ("p1", True),
        ("p2", True),
    ]
    world.advance("1h")
    assert "p1 has taken over" in told(world, receiver)[1][2]


def test_a_handover_never_rings(world, receiver, monkeypatch):
    monkeypatch.setattr(WebhookChannel, "rings", property(lambda self: self.name == "push"))
    world.patch("/people/p2", {"contacts": [{"channel": "push", "to": "p2"}]})
    world.post("/rotas/db/overrides", {"person": "p2", "for": "1h"})
    assert [(path, who) for path, who, _ in told(world, receiver)] == [("/text", "p1")]


def test_a_push_shows_the_handover_as_its_title(world, receiver):
    world.post("/channels", {"name": "phone", "kind": "ntfy", "url": f"{receiver.url}/phone"})
    world.patch("/people/p1", {"contacts": [{"channel": "phone", "to": "topic"}]})
    world.post("/rotas/db/overrides", {"person": "p2", "for": "1h"})
    world.sweep("handovers")
    world.deliver()
    [push] = [one.body for one in receiver.accepted if one.path == "/phone"]
    assert (push["title"], push["priority"]) == ("You are no longer on call for db", 3)
