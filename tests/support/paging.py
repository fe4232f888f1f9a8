"""Three people with two contacts each, at a time when p1 is on call for db."""

from datetime import UTC, datetime

from tests.support.rotas import ROTA

# A Tuesday, and 03:00 in Paris.
NIGHT = datetime(2027, 1, 5, 2, tzinfo=UTC)
STEPS = [{"after": "0s", "rotas": ["db"]}, {"after": "10m", "people": ["p2"]}]


def set_up_paging(world, receiver):
    world.set_clock(NIGHT)
    world.advance("0s")
    for name in ("push", "text"):
        world.channel(receiver, name, min_severity=None)
    for name in ("p1", "p2", "p3"):
        contacts = [{"channel": "push", "to": name}, {"channel": "text", "to": name, "after": "5m"}]
        world.post("/people", {"name": name, "timezone": "Europe/Paris", "contacts": contacts})
    world.post("/rotas", ROTA)
