"""`NoOneReached` where every channel is only for people's contacts."""

import pytest

from tests.support.contacts import add_person
from tests.support.paging import NIGHT
from tests.support.rotas import ROTA, WEEKLY


@pytest.fixture(autouse=True)
def _only_contacts(world, receiver):
    world.set_clock(NIGHT)
    world.post("/channels", {"name": "push", "kind": "ntfy", "url": receiver.url})
    for name in ("p1", "p2", "p3"):
        add_person(world, name, "push", name)
    world.post("/rotas", {"name": "gap", "layers": [{**WEEKLY, "starts": "2030-01-01T09:00"}]})
    action = {"kind": "notify", "rotas": ["gap"]}
    world.post("/rules", {"name": "db", "when": "event.name == 'Db'", "action": action})


def alarmed(world, receiver, after="0s"):
    for pause in (after, "2s"):
        world.advance(pause)
        world.sweep("escalation")
        world.deliver()
    pushes = (one.body for one in receiver.accepted)
    return sorted(one["topic"] for one in pushes if "Critical: NoOneReached" in one["title"])


def test_with_no_one_on_call_everyone_is_paged_at_once(world, hook, receiver):
    hook.fire("Db", severity="critical")

    assert alarmed(world, receiver) == ["p1", "p2", "p3"]
    [alarm] = world.items("/alerts?name=NoOneReached")
    assert "last resort" in str(world.get(f"/alerts/{alarm['id']}/pages?person=p3")["answer"])


def test_whoever_is_on_call_for_another_rota_goes_first(world, hook, receiver):
    world.post("/rotas", ROTA)
    hook.fire("Db", severity="critical")

    assert alarmed(world, receiver) == ["p1"]
    assert alarmed(world, receiver, "10m") == ["p1", "p1", "p2", "p3"]


def test_a_channel_with_its_own_address_is_told_instead(world, hook, receiver):
    world.patch("/channels/push", {"topic": "team", "group_wait": "0s"})
    hook.fire("Db", severity="critical")

    assert alarmed(world, receiver) == ["team"]
