import pytest

from tests.support.bodies import alert, group

pytestmark = pytest.mark.usefixtures("ops")


@pytest.fixture
def manager(world):
    return world.source("am", "alertmanager")


def post(hook, **fields):
    return hook.send(group(alert(**fields)))


def test_a_repeat_inside_the_window_is_a_duplicate_of_its_anchor(world, hook):
    first = hook.fire(labels={"team": "db"})
    world.advance("4m")

    same, reworded = hook.fire(labels={"team": "db"}), hook.fire(summary="now 97%")

    assert same["reason"] == reworded["reason"] == f"duplicate of event {first['id']} within 5m"
    assert (same["labels"]["team"], reworded["summary"]) == ("db", "now 97%")
    assert world.sql("SELECT id FROM events WHERE body IS NULL") == [(same["id"],)]
    assert world.get(f"/alerts/{first['alert_id']}")["repeats"] == 2
    assert world.queued() == ["fired"]


def test_duplicates_do_not_slide_the_window(world, hook):
    hook.fire()
    world.advance("3m")
    assert hook.fire()["outcome"] == "duplicate"
    world.advance("3m")

    assert hook.fire()["outcome"] == "notified"
    assert world.count("/alerts") == 1


def test_channels_receive_an_alertmanager_episode_once(world, manager):
    began = world.now
    post(manager, starts=began)
    world.advance("4h")

    repeat = post(manager, starts=began)

    assert (repeat["outcome"], repeat["reason"]) == (
        "recorded",
        "still firing; already queued for ops",
    )
    assert world.queued() == ["fired"]


def test_a_resolve_a_refire_and_a_rise_always_pass(world, hook):
    steps = [hook.fire(), hook.fire(severity="critical"), hook.resolve(), hook.fire()]

    assert [event["outcome"] for event in steps] == ["notified"] * 4
    assert world.queued() == ["fired", "fired", "resolved", "fired"]
    assert hook.fire(severity="info")["outcome"] == "duplicate"


def test_one_batch_is_folded_in_order(world, hook):
    batch = [{"name": "A", "status": status} for status in ("firing", "resolved") * 2]

    assert hook.outcomes([*batch, batch[0], batch[0]]) == ["notified"] * 5 + ["duplicate"]
    assert [alert["state"] for alert in world.items("/alerts")] == ["resolved"] * 2 + ["firing"]


def test_a_resolve_with_no_alert_sends_nothing(world, hook):
    assert [hook.resolve()["outcome"] for _ in range(2)] == ["recorded", "duplicate"]
    assert world.queued() == []
    assert hook.fire()["outcome"] == "notified"


def test_replicas_that_differ_a_little_share_an_episode(world, manager):
    post(manager, starts=world.at("-10m"))

    assert post(manager, starts=world.at("-9m"))["outcome"] == "duplicate"


def test_a_much_later_start_means_that_the_resolve_was_lost(world, manager):
    post(manager, starts=world.at("-1h"))

    assert post(manager, starts=world.at("-1m"))["outcome"] == "notified"
    assert [alert["ending"] for alert in world.items("/alerts")] == ["superseded", None]
    assert world.queued() == ["fired", "fired"]


def test_a_clock_that_runs_ahead_makes_one_episode_that_can_resolve(world, manager):
    began = world.at("1h")
    first = post(manager, starts=began)
    assert world.get(f"/alerts/{first['id']}")["started_at"] == world.now.isoformat()
    for _ in range(3):
        world.advance("10m")
        post(manager, starts=began)

    post(manager, status="resolved", starts=began, ends=world.at("1h"))

    assert world.queued() == ["fired", "resolved"]
    world.advance("10s")
    assert post(manager, starts=world.at("1h"))["outcome"] == "notified"


def test_a_late_firing_is_stale_for_two_minutes_and_then_reopens(world, manager):
    began, ended = world.at("-1h"), world.at("-1m")
    post(manager, starts=began)
    post(manager, status="resolved", starts=began, ends=ended)

    world.advance("119s")
    assert post(manager, starts=began)["outcome"] == "stale"
    world.advance("2s")
    assert post(manager, starts=began)["outcome"] == "notified"
    assert post(manager, status="resolved", starts=began, ends=ended)["outcome"] == "notified"


def test_our_clock_is_never_compared_with_the_senders(world, hook):
    hook.fire()
    assert hook.resolve(ends_at=world.at("-1m").isoformat())["outcome"] == "notified"

    hook.fire("Other")
    hook.resolve("Other")
    assert hook.fire("Other", starts_at=world.at("-1m").isoformat())["outcome"] == "notified"


def test_channels_receive_only_their_severities(world, hook, receiver):
    world.channel(receiver, "pager", min_severity="critical")
    world.channel(receiver, "by-rule", min_severity=None)

    hook.fire("Warned")
    hook.resolve("Warned")
    hook.fire("Quiet", severity="None")
    hook.fire("Worse", severity="info")
    hook.fire("Worse", severity="critical")
    hook.resolve("Worse", severity="info")

    assert world.queued("ops") == ["fired", "resolved", "fired", "fired", "resolved"]
    assert world.queued("pager") == ["fired", "resolved"]
    assert world.queued("by-rule") == []


def test_an_acknowledgement_quiets_repeats_for_a_day(world, hook):
    alert_id = hook.fire()["alert_id"]
    acknowledged = world.post(f"/alerts/{alert_id}/acknowledge", {"note": "on it"})
    assert (acknowledged["acknowledged_by"], acknowledged["acknowledged_note"]) == (
        "admin",
        "on it",
    )
    world.post(f"/alerts/{alert_id}/acknowledge", expect=409)

    world.advance("23h")
    assert hook.fire()["reason"] == "acknowledged by admin, so no more notifications are sent"
    world.advance("1h")
    assert hook.fire()["outcome"] == "notified"


def test_a_rise_ends_an_acknowledgement(world, hook):
    alert_id = hook.fire()["alert_id"]
    world.post(f"/alerts/{alert_id}/acknowledge")

    assert hook.fire(severity="critical")["outcome"] == "notified"
    assert world.get(f"/alerts/{alert_id}")["acknowledged"] is False


def test_a_closed_alert_fires_again_if_its_sender_repeats_it(world, manager):
    began = world.now
    alert_id = post(manager, starts=began)["alert_id"]

    assert world.post(f"/alerts/{alert_id}/close")["ending"] == "closed"
    world.post(f"/alerts/{alert_id}/close", expect=409)
    assert post(manager, starts=began)["alert_id"] != alert_id
    world.post(f"/alerts/{alert_id}/acknowledge", expect=409)
    assert world.queued() == ["fired", "resolved", "fired"]


def test_the_timeline_tells_the_story(world, hook):
    alert_id = hook.fire()["alert_id"]
    world.post(f"/alerts/{alert_id}/acknowledge")
    world.post(f"/alerts/{alert_id}/close", {"note": "disk replaced"})

    timeline = world.items(f"/alerts/{alert_id}/timeline")

    assert [(entry["reason"], len(entry["deliveries"])) for entry in timeline] == [
        ("queued for ops", 1),
        ("acknowledged by admin", 0),
        ("closed by admin: disk replaced; queued for ops", 1),
    ]


def test_an_event_that_cannot_be_stored_is_kept_minimal_and_still_notifies(world, hook):
    world.sql("ALTER TABLE events ADD CHECK (strpos(body::text, 'poison') = 0)")
    batch = [{"name": "A"}, {"name": "B", "host": "db", "summary": "poison"}, {"name": "C"}]

    assert hook.outcomes(batch) == ["notified"] * 3
    assert [(event["name"], event["kind"]) for event in world.items("/events")] == [
        ("A", "generic"),
        ("B", "damaged"),
        ("C", "generic"),
    ]
    assert hook.resolve("B", host="db")["outcome"] == "notified"


def test_a_worker_is_woken_only_when_there_is_something_to_send(world, hook):
    hook.fire()
    hook.fire()

    assert world.wake_ups == ["deliveries.drain"]
