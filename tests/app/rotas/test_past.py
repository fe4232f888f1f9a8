"""An edit of a rota does not change who was on call before it."""

from urllib.parse import urlsplit

import pytest
from icalendar import Calendar

from tests.support.rotas import WEEKLY, on_call

SINCE = "since=2027-01-05T11:00:00Z&until=2027-01-08T00:00:00Z"


@pytest.fixture(autouse=True)
def _edited(world, db):
    """On Wednesday an edit leaves p1 on call. On Thursday another puts p2 in their place."""
    for people in (["p1", "p3"], ["p2"]):
        world.advance("1d")
        world.patch("/rotas/db", {"layers": [WEEKLY | {"people": people}]})


def shifts(world, owner):
    items = world.get(f"{owner}/shifts?{SINCE}")["items"]
    return [(one["person"], one["starts_at"][8:16], one["ends_at"][8:16]) for one in items]


def test_who_was_on_call(world):
    past = on_call(world, "2027-01-05T12:00:00Z")

    assert (past["people"], past["next"]) == (["p1"], ["p2"])
    assert past["until"] == "2027-01-07T11:00:00+00:00"
    assert on_call(world)["people"] == ["p2"]


def test_the_shifts_of_a_rota_and_of_someone_who_has_left_it(world):
    served = ("p1", "05T11:00", "07T11:00")

    assert shifts(world, "/rotas/db") == [served, ("p2", "07T11:00", "08T00:00")]
    assert shifts(world, "/people/p1") == [served]


def test_the_calendar_feed_keeps_a_shift_that_was_served(world):
    path = urlsplit(world.post("/people/p1/feed")["url"]).path
    _, text = world.send("GET", path, None, {})

    [event] = Calendar.from_ical(text).events
    assert (event.start.day, event.end.day) == (5, 7)


def test_a_new_rota_of_the_same_name_has_no_past(world):
    world.delete("/rotas/db")
    world.post("/rotas", {"name": "db", "layers": [WEEKLY | {"people": ["p3"]}]})

    assert on_call(world, "2027-01-05T12:00:00Z")["people"] == ["p3"]
