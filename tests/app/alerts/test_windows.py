from datetime import UTC, datetime

import pytest

pytestmark = pytest.mark.usefixtures("ops")

DB = [{"field": "host", "value": "db"}]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def add_window(world, expect=201, **fields):
    spec = {"name": "patching", "timezone": "Europe/Paris", "matchers": DB, **fields}
    return world.post("/windows", spec, expect=expect)


def periods(world):
    return [
        tuple(silence[end][5:16].replace("T", " ") for end in ("starts_at", "expires_at"))
        for silence in world.items("/silences")
    ]


# In 2027, Paris skips 02:00 to 03:00 on 28 March, and has that hour twice on 31 October.
@pytest.mark.parametrize(
    ("day", "timing", "expected"),
    [
        (
            "03-27",
            {"cron": "0 22 * * *", "until": "06:00"},
            [("03-27 21:00", "03-28 04:00"), ("03-28 20:00", "03-29 04:00")],
        ),
        (
            "10-30",
            {"cron": "0 22 * * *", "until": "6:00"},
            [("10-30 20:00", "10-31 05:00"), ("10-31 21:00", "11-01 05:00")],
        ),
        (
            "03-27",
            {"cron": "30 2 * * *", "for": "1h"},
            [("03-28 01:00", "03-28 02:00"), ("03-29 00:30", "03-29 01:30")],
        ),
        (
            "10-30",
            {"cron": "30 2 * * *", "for": "1h"},
            [("10-31 00:30", "10-31 01:30"), ("11-01 01:30", "11-01 02:30")],
        ),
        (
            "03-27",
            {"cron": "15 2 * * *", "until": "02:45"},
            [("03-29 00:15", "03-29 00:45"), ("03-30 00:15", "03-30 00:45")],
        ),
    ],
)
def test_occurrences_are_right_across_both_changes_of_the_clocks(world, day, timing, expected):
    world.set_clock(utc(f"2027-{day} 12:00"))
    add_window(world, **timing)

    assert periods(world) == expected


def test_it_silences_on_the_second_and_what_outlives_it_is_announced(world, hook):
    world.set_clock(utc("2027-06-01 12:00"))
    add_window(world, cron="0 3 * * *", until="04:00")

    world.set_clock(utc("2027-06-02 00:59:59"))
    assert hook.fire("Before", host="db")["outcome"] == "notified"
    world.advance("1s")
    assert hook.fire("During", host="db")["outcome"] == "silenced"
    assert hook.fire("Elsewhere", host="web")["outcome"] == "notified"
    world.advance("1h")
    world.sweep("review")
    assert world.queued() == ["fired"] * 3


def test_the_sweep_plans_each_occurrence_once_even_after_a_long_stop(world):
    world.set_clock(utc("2027-06-01 01:30"))
    add_window(world, cron="0 3 * * *", until="04:00")
    [running] = world.items("/silences?state=active")
    assert running["window"] == "patching"
    world.delete(f"/silences/{running['id']}")
    revision = world.get("/status")["revision"]
    world.sweep("windows")
    assert (world.count("/silences"), world.get("/status")["revision"]) == (3, revision)

    world.advance("9d")
    world.sweep("windows")
    world.sweep("windows")
    starts = [start for start, _ in periods(world)[3:]]
    assert starts == ["06-10 01:30", "06-11 01:00", "06-12 01:00"]


def test_editing_or_deleting_it_replaces_its_silences(world, hook):
    world.set_clock(utc("2027-06-01 01:30"))
    add_window(world, cron="0 3 * * *", until="04:00")
    shown = world.patch("/windows/patching", {"cron": "0 12 * * *", "until": "13:00"})
    assert shown["starts_at"] == "2027-06-01T10:00:00+00:00"
    assert (world.count("/silences?state=active"), world.count("/silences?state=scheduled")) == (
        0,
        2,
    )

    world.delete("/windows/patching")
    world.advance("9h")
    assert hook.fire(host="db")["outcome"] == "notified"


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({}, "either for or until"),
        ({"until": "25:00"}, "such as 06:00"),
        ({"for": "1h", "timezone": "Paris"}, "Europe/Paris"),
        ({"for": "1h", "matchers": [], "global": True}, "confirm"),
    ],
)
def test_a_bad_window_is_refused_with_the_remedy(world, fields, problem):
    assert problem in add_window(world, 422, cron="0 3 * * *", **fields)["message"]


def test_a_silence_may_start_later_and_does_not_hide_one_in_force(world, hook):
    later = {"matchers": DB, "for": "1h", "starts_at": world.at("2h").isoformat()}
    assert world.post("/silences", later)["state"] == "scheduled"
    assert hook.fire("Early", host="db")["outcome"] == "notified"
    world.silence("1m", host="db")
    assert hook.fire("Now", host="db")["outcome"] == "silenced"

    world.advance("2h59m")
    assert hook.fire("Late", host="db")["outcome"] == "silenced"
    world.advance("1m")
    assert hook.fire("After", host="db")["outcome"] == "notified"
    assert "end in the future" in world.post("/silences", later, expect=422)["message"]
    naive = {**later, "starts_at": "2027-01-04T22:00:00"}
    assert "offset" in world.post("/silences", naive, expect=422)["message"]


def test_cancelling_every_planned_occurrence_shows_the_one_after(world):
    world.set_clock(utc("2027-01-10 12:00"))
    add_window(world, cron="0 22 * * *", until="23:00")
    for silence in world.items("/silences"):
        world.delete(f"/silences/{silence['id']}")

    assert world.get("/windows/patching")["starts_at"].startswith("2027-01-12T21:00")
    edited = world.patch("/windows/patching", {"comment": "The same times."})
    assert edited["starts_at"].startswith("2027-01-12T21:00")
    moved = world.patch("/windows/patching", {"cron": "0 20 * * *"})
    assert moved["starts_at"].startswith("2027-01-10T19:00")
