"""The state machine, driven through the one monitor whose source is a plain file."""

import json
from datetime import datetime

import pytest

MONITOR = "restore-unverified"

pytestmark = pytest.mark.usefixtures("ops")


@pytest.fixture
def record(world, tmp_path):
    """Sets how long ago the last restore was verified."""
    path = tmp_path / "drill.json"
    world.restart(restore_record=path)
    world.patch(f"/monitors/{MONITOR}", {"threshold": 10, "duration": "2m"})

    def write(age):
        path.write_text(json.dumps({"verified_at": world.at(f"-{age}").isoformat()}))

    write.path = path
    return write


@pytest.fixture
def firing(world, record):
    record("20d")
    world.evaluate(MONITOR)
    assert world.evaluate(MONITOR, "2m") == ["database"]


def test_it_is_pending_for_the_duration_and_clear_for_as_long(world, record, receiver):
    record("20d")
    assert world.evaluate(MONITOR) == world.evaluate(MONITOR, "1m") == []
    assert world.get(f"/monitors/{MONITOR}")["pending"] == 1
    assert world.evaluate(MONITOR, "1m") == ["database"]

    record("1d")
    assert world.evaluate(MONITOR) == world.evaluate(MONITOR, "1m") == ["database"]
    assert world.evaluate(MONITOR, "1m") == []

    world.deliver()
    assert receiver.news() == [("fired", MONITOR), ("resolved", MONITOR)]
    sent = receiver.accepted[0].body["alert"]
    assert (sent["rule"], sent["subject"], sent["value"], sent["threshold"]) == (
        MONITOR,
        "database",
        20,
        10,
    )


def flap(world, record):
    for age in ("1d", "20d") * 5:
        record(age)
        world.evaluate(MONITOR, "90s")
        world.evaluate(MONITOR, "90s")


def test_a_flapping_condition_does_not_fire(world, record):
    flap(world, record)

    assert world.count("/events") == 0


def test_a_flapping_condition_does_not_resolve(world, record, firing):
    world.deliver()
    flap(world, record)

    assert world.count("/events") == 1


def test_a_new_value_shows_on_the_alert_without_an_event(world, record, firing):
    record("25d")
    world.evaluate(MONITOR)

    assert (world.items("/alerts")[0]["value"], world.count("/events")) == (25, 1)


@pytest.mark.parametrize("state", ["unavailable", "not-configured"])
def test_a_source_that_cannot_be_read_resolves_nothing(world, record, firing, state):
    record.path.write_text("not a record")
    if state == "not-configured":
        world.restart(restore_record=None)

    assert world.evaluate(MONITOR, "1h") == world.evaluate(MONITOR, "1h") == ["database"]
    assert world.get(f"/monitors/{MONITOR}")["source_state"] == state


def test_turning_it_off_resolves_at_the_next_pass(world, record, firing):
    record.path.unlink()
    world.patch(f"/monitors/{MONITOR}", {"enabled": False})

    assert world.evaluate(MONITOR) == []


def test_a_higher_severity_is_told_and_a_null_restores_the_default(world, firing):
    world.patch(f"/monitors/{MONITOR}", {"severity": "critical"})
    world.evaluate(MONITOR)

    assert world.queued() == ["fired", "fired"]
    assert world.patch(f"/monitors/{MONITOR}", {"threshold": None})["threshold"] == 35
    world.patch(f"/monitors/{MONITOR}", {"threshold": "many"}, expect=422)
    world.patch("/monitors/invented", {}, expect=404)


def test_an_alert_closed_by_hand_fires_again_if_it_persists(world, firing):
    world.post(f"/alerts/{world.items('/alerts')[0]['id']}/close")

    assert world.evaluate(MONITOR) == []
    assert world.evaluate(MONITOR, "2m") == ["database"]


def test_silences_and_rules_treat_its_events_like_any_other(world, record):
    world.silence(**{"labels.monitor": MONITOR})
    record("20d")
    world.evaluate(MONITOR)
    world.evaluate(MONITOR, "2m")

    assert [event["outcome"] for event in world.items("/events")] == ["silenced"]


def test_an_evaluator_that_stopped_is_visible(world):
    world.sweep("monitors")
    world.advance("90s")
    assert world.get("/status")["evaluator"]["is_late"] is False

    world.advance("1s")
    assert world.get("/status")["evaluator"]["is_late"] is True


def test_a_new_installation_is_quiet_and_every_source_can_be_read(world):
    world.sweep("monitors")

    assert {one["source_state"] for one in world.items("/monitors")} == {"ok", "not-configured"}
    assert world.count("/events") == 0


def sent(world, receiver):
    """The last message's alert."""
    world.deliver()
    return receiver.accepted[-1].body["alert"]


def test_a_resolve_tells_the_last_reading_and_the_present_threshold(
    world, record, firing, receiver
):
    assert sent(world, receiver)["value"] == 20
    record("40d")
    world.evaluate(MONITOR)
    world.patch(f"/monitors/{MONITOR}", {"threshold": 50, "duration": "0s"})

    assert world.evaluate(MONITOR) == []

    for alert in (sent(world, receiver), world.items("/alerts")[0]):
        assert (alert["value"], alert["threshold"]) == (40, 50)
        assert f"{world.at('-40d'):%Y-%m-%d}" in alert["summary"]
    assert world.count("/events") == 2


def test_an_open_alert_and_its_reminders_follow_an_edit(world, record, receiver):
    world.patch("/channels/ops", {"remind_every": "1h"})
    world.patch(f"/monitors/{MONITOR}", {"duration": "0s"})
    record("20d")
    world.evaluate(MONITOR)
    world.deliver()
    world.advance("1h")
    record("30d")
    world.patch(f"/monitors/{MONITOR}", {"threshold": 15})

    world.evaluate(MONITOR)
    world.sweep("escalation")

    for alert in (sent(world, receiver), world.items("/alerts")[0]):
        assert (alert["value"], alert["threshold"]) == (30, 15)
    assert world.queued() == ["fired", "reminder"]


def test_an_alert_starts_when_its_condition_began(world, firing, receiver):
    began = world.at("-2m")
    assert datetime.fromisoformat(sent(world, receiver)["startedAt"]) == began

    world.patch(f"/monitors/{MONITOR}", {"severity": "critical"})
    world.evaluate(MONITOR, "10m")

    [alert] = [one for one in world.items("/alerts") if one["name"] == MONITOR]
    assert (datetime.fromisoformat(alert["started_at"]), alert["severity"]) == (began, "critical")
