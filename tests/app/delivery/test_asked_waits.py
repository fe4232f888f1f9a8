"""A receiver's Retry-After holds a firing critical for a minute at most."""

import pytest

from tests.support.contacts import add_person, deliver_after, page


@pytest.fixture(autouse=True)
def _asks_for_an_hour(receiver):
    receiver.answer = lambda received: (429, {"Retry-After": "3600"})


def test_a_critical_is_tried_once_a_minute_and_goes_when_the_receiver_works(
    world, hook, receiver, ops
):
    hook.fire("Down", severity="critical")
    world.deliver()
    for _ in range(12):
        deliver_after(world, "10s")
    assert len(receiver.attempts) == 3
    assert "tried once a minute" in world.items("/deliveries")[0]["detail"]

    receiver.answer = lambda received: 200
    deliver_after(world, "1m")
    assert receiver.news() == [("fired", "Down")]


def test_a_wait_after_a_warning_holds_other_warnings_but_no_new_critical(
    world, hook, receiver, ops
):
    hook.fire("Slow", severity="warning")
    world.deliver()
    receiver.answer = lambda received: 200
    hook.fire("Slower", severity="warning")
    deliver_after(world, "10m")
    assert len(receiver.attempts) == 1

    hook.fire("Down", severity="critical")
    deliver_after(world)
    assert receiver.news()[0] == ("fired", "Down")


@pytest.mark.parametrize(("severity", "arrived"), [("critical", 1), ("warning", 0)])
def test_the_same_holds_for_a_persons_contact(world, hook, receiver, severity, arrived):
    world.channel(receiver, "app", min_severity=None)
    add_person(world)
    page(world, hook, severity=severity)
    deliver_after(world)
    receiver.answer = lambda received: 200
    deliver_after(world, "59s")
    assert receiver.accepted == []

    deliver_after(world, "31s")
    assert len(receiver.accepted) == arrived
