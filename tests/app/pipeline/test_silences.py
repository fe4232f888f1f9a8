import pytest

from tests.support.bodies import alert, group

pytestmark = pytest.mark.usefixtures("ops")


def silence_of(*matchers, **more):
    fields = [dict(zip(("field", "op", "value"), matcher, strict=True)) for matcher in matchers]
    return {"matchers": fields, "for": "1h", **more}


def test_a_silenced_alert_is_shown_and_counted_but_sends_nothing(world, hook):
    silence = world.silence(host="web-01")

    hook.fire(host="web-01")
    event = hook.fire(host="web-01")

    assert event["reason"] == f"silenced: host web-01 until {world.at('1h'):%H:%M} (2 swallowed)"
    assert world.get(f"/alerts/{event['alert_id']}")["silence_id"] == silence["id"]
    assert world.get(f"/silences/{silence['id']}")["swallowed"] == 2
    assert hook.fire(host="web-02")["outcome"] == "notified"
    assert world.queued() == ["fired"]


@pytest.mark.parametrize(
    ("matchers", "is_covered"),
    [
        ([("labels.team", "=", "db"), ("host", "=", "web-01")], True),
        ([("labels.team", "=", "db"), ("host", "=", "web-02")], False),
        ([("host", "=~", "web-[0-9]+|db")], True),
        ([("host", "=~", "web")], False),
        ([("host", "!~", "web.*")], False),
        ([("labels.env", "!=", "prod")], True),
        ([("labels.env", "=", "")], True),
        ([("labels.env", "=~", "dev|")], True),
    ],
)
def test_matchers(world, hook, matchers, is_covered):
    world.post("/silences", silence_of(*matchers, confirm=True))

    event = hook.fire(host="web-01", labels={"team": "db"})

    assert (event["outcome"] == "silenced") == is_covered


def test_a_silence_lifts_without_a_sweep_and_anchored_nothing(world, hook):
    world.silence("1m", name="DiskFull")
    hook.fire()
    world.advance("1m")

    assert hook.fire()["outcome"] == "notified"
    world.sweep("review")
    assert world.queued() == ["fired"]


def test_an_alert_that_outlives_its_silences_is_announced_once(world, hook):
    world.silence("1h", name="DiskFull")
    hook.fire()
    hook.fire("DiskFull", host="recovers")
    hook.resolve("DiskFull", host="recovers")
    world.silence("2h", name="DiskFull")

    world.advance("1h")
    world.sweep("review")
    assert world.queued() == []

    world.advance("1h")
    world.sweep("review")
    world.sweep("review")
    assert world.queued() == ["fired"]
    assert [event["cause"] for event in world.items("/events")] == ["received"] * 3 + ["reviewed"]


def test_ending_a_silence_early_announces_what_it_held(world, hook):
    silence = world.silence(name="DiskFull")
    hook.fire()

    assert world.delete(f"/silences/{silence['id']}")["state"] == "expired"
    world.sweep("review")

    assert world.queued() == ["fired"]
    world.delete(f"/silences/{silence['id']}", expect=409)
    assert world.items("/silences?state=active") == []


def test_a_rise_under_a_silence_is_announced_when_it_lifts(world, hook):
    hook.fire()
    world.silence(name="DiskFull")
    hook.fire(severity="critical")

    world.advance("1h")
    world.sweep("review")

    assert world.queued() == ["fired", "fired"]


@pytest.mark.parametrize("ended_early", [False, True])
def test_channels_are_reminded_once_when_a_persons_silence_ends(world, hook, ended_early):
    hook.receipts([{"name": "DiskFull", "host": host} for host in ("fires", "recovers", "taken")])
    world.deliver()
    world.advance("1m")
    silence = world.silence(name="DiskFull")
    hook.resolve(host="recovers")
    world.post("/alerts/3/acknowledge")

    world.advance("10m" if ended_early else "1h")
    if ended_early:
        world.delete(f"/silences/{silence['id']}")
    for sweep in ("retention", "review", "review"):
        world.sweep(sweep)

    reminders = [one for one in world.items("/deliveries") if one["kind"] == "reminder"]
    assert [one["alert_id"] for one in reminders] == [1]


def test_a_repeat_just_after_a_silence_was_ended_does_not_lose_the_reminder(world):
    hook = world.source("am", "alertmanager")
    hook.send(group(alert()))
    world.silence("1d", name="Other")
    silence = world.silence(name="DiskFull")
    world.advance("10m")
    world.delete(f"/silences/{silence['id']}")
    hook.send(group(alert()))

    world.sweep("review")

    assert world.queued() == ["fired", "reminder"]


def test_overlapping_silences_remind_when_the_last_ends(world, hook):
    hook.fire()
    world.silence("1h", name="DiskFull")
    world.silence("2h", name="DiskFull")
    for expected in (["fired"], ["fired", "reminder"]):
        world.advance("1h")
        world.sweep("review")
        assert world.queued() == expected


def test_a_window_that_could_cover_everything_needs_confirming_too(world):
    window = {"name": "night", "cron": "0 3 * * *", **silence_of(("labels.enw", "!=", "prod"))}

    assert "confirm" in world.post("/windows", window, expect=422)["message"]
    world.post("/windows", {**window, "confirm": True})


def test_a_resolve_still_reaches_the_channels_that_got_the_firing(world, hook):
    hook.fire("Heard")
    world.post("/silences", {"global": True, "confirm": True, "for": "1h"})
    hook.fire("Unheard")

    assert hook.resolve("Heard")["outcome"] == "notified"
    assert hook.resolve("Unheard")["outcome"] == "recorded"
    assert world.queued() == ["fired", "resolved"]


@pytest.mark.parametrize(
    ("request_body", "problem"),
    [
        ({"matchers": [{"field": "host", "value": "a"}]}, "Every silence expires"),
        ({"for": "1h"}, "at least one"),
        ({"global": True, "for": "1h"}, "confirm"),
        (silence_of(("host", "=~", ".*")), "confirm"),
        (silence_of(("name", "=~", ".+"), ("source", "!=", "")), "confirm"),
        (silence_of(("severity", "=~", "critical|warning|info")), "confirm"),
        (silence_of(("status", "=", "firing")), "confirm"),
        (silence_of(("labels.ticket", "=", "")), "No matcher requires a value"),
        (silence_of(("labels.enw", "!~", "prod.*"), ("host", "!=", "a")), "confirm"),
        (silence_of(("team", "=", "db")), "labels.team"),
        (silence_of(("host", "=~", "(")), "bad regular expression"),
        (silence_of(("host", "=~", r"\Qa")), "bad regular expression"),
        (silence_of(("host", "=", "a\0")), "NUL"),
        (silence_of(("host", "=", "a"), **{"for": "0"}), "from 1ms"),
    ],
)
def test_a_bad_silence_is_refused_with_the_remedy(world, request_body, problem):
    assert problem in world.post("/silences", request_body, expect=422)["message"]
