import pytest

STEP = {"name": "on-call", "steps": [{"after": "10m", "channels": ["second"]}]}


@pytest.fixture(autouse=True)
def _channels(world, receiver, ops):
    world.channel(receiver, "second", min_severity=None)


def wait(world, duration):
    world.advance(duration)
    for sweep in ("review", "escalation", "outbox"):
        world.sweep(sweep)


def test_escalation_and_reminders_start_again_from_zero(world, hook):
    world.post("/escalations", {**STEP, "remind_every": "10m"})
    alert_id = hook.fire()["alert_id"]
    world.post(f"/alerts/{alert_id}/acknowledge")
    wait(world, "1h")

    alert = world.post(f"/alerts/{alert_id}/unacknowledge", {"note": "not mine"})

    assert (alert["acknowledged"], alert["acknowledged_by"]) == (False, None)
    last = world.items(f"/alerts/{alert_id}/timeline")[-1]
    assert last["cause"] == "unacknowledged"
    assert last["reason"].endswith(": not mine; reminders and escalation start again")
    assert world.items("/audit")[-1]["action"] == "alert.unacknowledge"
    wait(world, "9m59s")
    assert (world.queued(), world.queued("second")) == (["fired"], [])
    wait(world, "1s")
    assert (world.queued(), world.queued("second")) == (["fired", "reminder"], ["fired"])


def test_it_is_refused_for_an_alert_that_is_not_acknowledged_or_has_ended(world, hook):
    path = f"/alerts/{hook.fire()['alert_id']}"
    assert not world.get(path)["actions"]["unacknowledge"]["allowed"]
    assert "not acknowledged" in world.post(f"{path}/unacknowledge", expect=409)["message"]
    assert world.post(f"{path}/acknowledge")["actions"]["unacknowledge"]["allowed"]
    hook.resolve()
    assert "resolved" in world.post(f"{path}/unacknowledge", expect=409)["message"]


@pytest.mark.parametrize("silenced_for", ["1m", "10m"])
def test_it_sends_what_the_acknowledgement_kept_back_once_no_silence_covers_it(
    world, hook, silenced_for
):
    world.silence(silenced_for, name="DiskFull")
    path = f"/alerts/{hook.fire()['alert_id']}"
    world.post(f"{path}/acknowledge")
    wait(world, "5m")

    world.post(f"{path}/unacknowledge")

    assert world.queued() == (["fired"] if silenced_for == "1m" else [])
    wait(world, "5m")
    assert world.queued() == ["fired"]


def test_a_failing_message_that_the_acknowledgement_withdrew_is_tried_again(world, hook, receiver):
    receiver.answer = lambda received: 503
    path = f"/alerts/{hook.fire()['alert_id']}"
    for _ in range(4):
        world.deliver()
        wait(world, "1d")
    world.post(f"{path}/acknowledge")
    world.deliver()
    assert world.items("/deliveries")[0]["state"] == "dropped"
    receiver.answer = lambda received: 200

    world.post(f"{path}/unacknowledge")
    wait(world, "10m")
    world.deliver()

    assert receiver.news() == [("fired", "DiskFull")]


def test_the_command_takes_it_back(world, hook, cli):
    alert_id = hook.fire()["alert_id"]
    world.post(f"/alerts/{alert_id}/acknowledge")
    cli(f"alerts unacknowledge {alert_id}")
    assert not world.get(f"/alerts/{alert_id}")["acknowledged"]
