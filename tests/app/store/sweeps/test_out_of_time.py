"""A sweep whose first part is always slow must not starve the parts after it."""

import pytest

from app.store.sweeps import run


@pytest.fixture(autouse=True)
def _no_time(monkeypatch):
    monkeypatch.setattr(run, "RUN_SECONDS", 0)


def test_a_due_step_is_sent(world, receiver, hook):
    world.channel(receiver, "boss", min_severity=None)
    steps = [{"after": "10m", "channels": ["boss"]}]
    world.post("/escalations", {"name": "all", "when": "true", "steps": steps})
    hook.fire()
    world.advance("10m")

    world.sweep("escalation")

    assert world.queued("boss") == ["fired"]


def test_the_end_of_a_silence_is_acted_on(world, receiver, hook):
    world.channel(receiver)
    hook.fire(host="before")
    world.silence("1h", name="DiskFull")
    hook.fire(host="during")
    world.advance("1h")

    world.sweep("review")

    assert world.queued() == ["fired", "reminder", "fired"]


def test_a_failing_channel_is_passed_to_its_fallback(world, receiver, hook):
    world.channel(receiver, "spare", min_severity=None)
    world.channel(receiver, fallback="spare")
    hook.fire()
    world.advance("1m")
    world.sql("INSERT INTO channel_health (channel, failures, last_error) VALUES ('ops', 2, 'no')")

    world.sweep("fallback")

    assert world.queued("spare") == ["fired"]
