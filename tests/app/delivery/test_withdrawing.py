"""A message is looked at again just before it is sent."""

import pytest

from tests.support.services import PagerDuty, Slack


def pass_time(world, step):
    world.advance(step)
    for sweep in ("review", "outbox"):
        world.sweep(sweep)
    world.deliver()


def statuses(world):
    return [delivery["status"] for delivery in world.items("/deliveries")]


def inhibit(world, name, cause, effect):
    sides = {"while_firing": f"event.name == '{cause}'", "inhibit": f"event.name == '{effect}'"}
    world.post("/inhibitions", {"name": name, **sides})


@pytest.mark.parametrize("ended_early", [False, True])
def test_a_message_silenced_while_it_waits_goes_once_the_silence_ends(
    world, hook, receiver, ended_early
):
    slack = Slack(world, receiver)
    slack.add_channel()
    event = hook.fire()
    silence = world.silence(name="DiskFull")
    pass_time(world, "10s")
    assert world.get(f"/events/{event['id']}")["reason"].startswith("withdrawn from ops (silenced")

    world.delete(f"/silences/{silence['id']}") if ended_early else world.advance("1h")
    for _ in range(3):
        pass_time(world, "1m")

    assert [text.partition("\n")[0] for text in slack.texts] == ["Warning: DiskFull"]


def test_a_message_inhibited_while_it_waits_goes_once_its_cause_ends(world, hook, receiver, ops):
    inhibit(world, "cause", "NodeDown", "DiskFull")
    hook.fire("DiskFull")
    hook.fire("NodeDown")
    world.deliver()
    assert receiver.news() == [("fired", "NodeDown")]

    hook.resolve("NodeDown")
    pass_time(world, "1s")
    assert sorted(receiver.news()[1:]) == [("fired", "DiskFull"), ("resolved", "NodeDown")]


def test_two_alerts_that_come_to_inhibit_each_other_are_not_both_withdrawn(
    world, hook, receiver, ops
):
    hook.receipts([{"name": "A"}, {"name": "B"}])
    inhibit(world, "a", "A", "B")
    inhibit(world, "b", "B", "A")
    world.deliver()

    assert receiver.news()


def test_a_resolve_goes_only_if_its_firing_was_attempted(world, hook, receiver, ops):
    receiver.answer = lambda received: 503
    hook.fire("Tried")
    world.deliver()
    hook.fire("Untried")
    world.post("/silences", {"global": True, "confirm": True, "for": "1h"})
    receiver.answer = lambda received: 200
    pass_time(world, "1m")
    assert statuses(world) == ["withdrawn"] * 2

    hook.resolve("Tried")
    hook.resolve("Untried")
    pass_time(world, "1m")
    pass_time(world, "1h")
    assert receiver.news() == [("resolved", "Tried")]


def test_reminders_do_not_pile_up_behind_a_failing_message(world, hook, receiver):
    world.channel(receiver, remind_every="1h")
    receiver.answer = lambda received: 503
    hook.fire()
    for _ in range(4):
        pass_time(world, "1h")
        world.sweep("escalation")
    receiver.answer = lambda received: 200
    pass_time(world, "1m")

    assert receiver.news() == [("fired", "DiskFull")]


def test_an_alert_that_was_withdrawn_does_not_keep_its_groups_incident_open(world, hook, receiver):
    pager = PagerDuty(world, receiver)
    pager.add_channel(group_by=["name"])
    hook.receipts([{"name": "Down", "host": host} for host in "ab"])
    world.silence(host="b")
    pass_time(world, "10s")
    hook.resolve("Down", host="a")
    pass_time(world, "1m")

    assert (pager.open, pager.opened) == (set(), 1)
