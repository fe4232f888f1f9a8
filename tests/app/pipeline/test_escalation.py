import pytest

STEPS = [{"after": "10m", "channels": ["second"]}, {"after": "30m", "channels": ["third"]}]


@pytest.fixture(autouse=True)
def _channels(world, receiver, ops):
    for name in ("second", "third"):
        world.channel(receiver, name, min_severity=None)


def escalate(world, **fields):
    world.post("/escalations", {"name": "on-call", **fields})


def queued_after(world, duration):
    before = world.count("/deliveries")
    world.advance(duration)
    world.sweep("review")
    world.sweep("escalation")
    return [f"{row['kind']} {row['channel']}" for row in world.items("/deliveries")[before:]]


def test_steps_go_on_time_and_each_channel_gets_the_resolve(world, hook):
    escalate(world, steps=STEPS)
    alert_id = hook.fire()["alert_id"]

    assert queued_after(world, "9m59s") == []
    assert queued_after(world, "1s") == ["fired second"]
    assert queued_after(world, "19m") == []
    assert queued_after(world, "1m") == ["fired third"]
    assert queued_after(world, "1d") == []
    last = world.items(f"/alerts/{alert_id}/timeline")[-1]
    assert (last["cause"], last["reason"]) == (
        "escalated",
        "escalation to third: after 30m, by escalation on-call; queued for third",
    )
    assert hook.resolve()["reason"] == "resolved; queued for ops, second, third"


@pytest.mark.parametrize("response", ["acknowledge", "close"])
def test_a_response_stops_the_next_step_and_the_reminders(world, hook, response):
    escalate(world, steps=STEPS, remind_every="15m")
    alert_id = hook.fire()["alert_id"]
    assert queued_after(world, "10m") == ["fired second"]

    world.post(f"/alerts/{alert_id}/{response}")
    assert queued_after(world, "23h") == []


def test_it_starts_again_when_an_acknowledgement_lapses_or_the_alert_gets_worse(world, hook):
    escalate(world, steps=STEPS)
    for name in ("Lapses", "Worsens"):
        world.post(f"/alerts/{hook.fire(name)['alert_id']}/acknowledge")
    world.advance("1h")
    hook.fire("Worsens", severity="critical")
    assert queued_after(world, "9m") == []
    assert queued_after(world, "1m") == ["fired second"]

    hook.resolve("Worsens")
    assert queued_after(world, "22h59m") == []
    assert queued_after(world, "1m") == ["fired second"]


def test_reminders_reach_each_channel_that_was_notified_at_the_shortest_period(
    world, hook, receiver
):
    escalate(world, steps=STEPS[:1], remind_every="1h")
    world.patch("/channels/second", {"remind_every": "20m"})
    hook.fire()
    world.deliver()

    assert queued_after(world, "10m") == ["fired second"]
    assert queued_after(world, "20m") == ["reminder second"]
    assert queued_after(world, "30m") == ["reminder ops", "reminder second"]
    assert queued_after(world, "9h") == ["reminder ops", "reminder second"]
    world.deliver()
    assert receiver.news("/ops")[1] == ("reminder", "DiskFull")


def test_its_clock_starts_when_its_condition_first_holds(world, hook):
    escalate(world, steps=STEPS, when="event.severity == 'critical'")
    hook.fire()
    assert queued_after(world, "1h") == []

    hook.fire(severity="critical")
    assert queued_after(world, "9m") == []
    assert queued_after(world, "1m") == ["fired second"]


def test_a_silence_holds_a_step_until_it_ends(world, hook):
    escalate(world, steps=STEPS[:1])
    hook.fire()
    silence = world.silence(name="DiskFull")
    assert queued_after(world, "20m") == []

    world.delete(f"/silences/{silence['id']}")
    assert queued_after(world, "1s") == ["reminder ops", "fired second"]


def test_an_inhibitor_holds_a_step_until_it_ends(world, hook):
    escalate(world, steps=STEPS[:1], when="event.name == 'DiskFull'")
    sides = {"while_firing": "event.name == 'Cause'", "inhibit": "true"}
    world.post("/inhibitions", {"name": "cause", **sides})
    hook.fire()
    hook.fire("Cause")
    assert queued_after(world, "20m") == []

    hook.resolve("Cause")
    assert queued_after(world, "1s") == ["fired second"]


def test_a_deleted_escalation_sends_nothing_more(world, hook):
    escalate(world, steps=STEPS)
    alert_id = hook.fire()["alert_id"]
    assert "used by escalation on-call" in world.delete("/channels/third", expect=409)["message"]
    world.delete("/escalations/on-call")

    assert queued_after(world, "1h") == []
    assert world.get(f"/alerts/{alert_id}")["escalate_at"] is None


def test_a_misspelt_channel_is_refused(world):
    spec = {"name": "on-call", "steps": [{"after": "5m", "channels": ["secnod"]}]}

    assert "Did you mean second?" in world.post("/escalations", spec, expect=422)["message"]
