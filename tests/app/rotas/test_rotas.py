from urllib.parse import urlsplit

import pytest
from icalendar import Calendar
from sqlalchemy import event

from tests.support.rotas import ROTA, WEEKENDS, WEEKLY, on_call, person
from tests.support.stored_config import store_row

pytestmark = pytest.mark.usefixtures("db")

WEDNESDAY = {"starts_at": "2027-01-06T00:00:00Z", "ends_at": "2027-01-07T00:00:00Z"}


def test_a_later_layer_wins_until_its_hours_end(world):
    assert on_call(world) == {
        "people": ["p1"],
        "until": "2027-01-08T23:00:00+00:00",
        "reason": "on call for db, layer 1",
        "next": ["p3"],
    }
    weekend = on_call(world, "2027-01-09T12:00:00Z")
    assert (weekend["people"], weekend["until"]) == (["p3"], "2027-01-10T23:00:00+00:00")
    assert on_call(world, "2027-01-11T08:00:00Z")["people"] == ["p2"]
    before = on_call(world, "2027-01-04T07:59:59Z")
    assert (before["people"], before["next"]) == ([], ["p1"])
    assert world.get("/people/p1")["on_call_for"] == ["db"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"people": ["p11"]}, "layers.0.people: p11 does not exist. Did you mean p1"),
        ({"people": []}, "people: Length"),
        ({"starts": "2027-01-04T09:00Z"}, "Leave out the offset"),
        ({"starts": 5}, "Write a local time"),
        ({"starts": "0001-01-01T00:00"}, "Give a year"),
        ({"ends": "2027-01-04T09:00"}, "after starts"),
        ({"shift": "0"}, "from 1m"),
        ({"during": [{"days": ["monday"]}]}, "Must be one of: mon"),
        ({"during": [{"from": "24:00"}]}, "from: Write a time"),
    ],
)
def test_a_bad_layer_is_refused_with_its_cause(world, change, problem):
    answer = world.patch("/rotas/db", {"layers": [WEEKLY | change]}, expect=422)

    assert problem in answer["message"]


def test_the_newest_override_wins_and_deleting_keeps_what_has_passed(world):
    first = world.post("/rotas/db/overrides", {"person": "p2", **WEDNESDAY}, expect=201)
    second = world.post("/rotas/db/overrides", {"person": "p3", **WEDNESDAY})
    assert on_call(world, "2027-01-06T00:00:00Z")["people"] == ["p3"]

    world.delete(f"/rotas/db/overrides/{second['id']}")
    world.advance("14h")
    assert on_call(world)["reason"] == "on call for db, override by admin"
    world.delete(f"/rotas/db/overrides/{first['id']}")

    assert on_call(world)["people"] == ["p1"]
    assert on_call(world, "2027-01-06T00:30:00Z")["people"] == ["p2"]
    assert world.items("/rotas/db/overrides") == []
    [kept] = world.items("/rotas/db/overrides?with_ended=true")
    assert kept["ends_at"] == "2027-01-06T01:00:00+00:00"
    world.delete(f"/rotas/db/overrides/{first['id']}", expect=409)
    world.advance("400d")
    world.sweep("retention")
    assert world.items("/rotas/db/overrides?with_ended=true") == []


@pytest.mark.parametrize(
    ("request_body", "problem"),
    [
        ({"person": "p2"}, "either ends_at or for"),
        ({"for": "1h"}, "not linked to a person"),
        ({"person": "p9", "for": "1h"}, "p9 does not exist"),
        ({"person": "p2", "ends_at": "2027-01-01T00:00:00Z"}, "has passed"),
        ({"person": "p2", "ends_at": "2027-01-09T00:00:00"}, "with its offset"),
        ({"person": "p2", "ends_at": "2029-01-09T00:00:00Z"}, "at most 366 days"),
        ({"person": "p2", **WEDNESDAY, "starts_at": "2027-01-08T00:00:00Z"}, "after the start"),
    ],
)
def test_a_bad_override_is_refused_with_its_cause(world, request_body, problem):
    assert problem in world.post("/rotas/db/overrides", request_body, expect=422)["message"]


def test_a_responder_adds_and_deletes_only_their_own_overrides(world, p2):
    given = world.post("/rotas/db/overrides", {"person": "p2", **WEDNESDAY})
    own = world.post("/rotas/db/overrides", {"for": "1h"}, token=p2)

    assert on_call(world)["people"] == ["p2"]
    world.post("/rotas/db/overrides", {"person": "p3", "for": "1h"}, token=p2, expect=403)
    world.delete(f"/rotas/db/overrides/{given['id']}", token=p2, expect=403)
    world.delete(f"/rotas/db/overrides/{own['id']}", token=p2)
    assert on_call(world)["people"] == ["p1"]


def test_overrides_survive_a_file_and_are_not_drift(world):
    document = world.get("/config")
    world.post("/rotas/db/overrides", {"person": "p2", "for": "1h"})

    assert world.get("/config") == document
    assert world.post("/config/diff", {"config": document})["changes"] == []
    document["rotas"][0]["description"] = "Changed"
    world.post("/config/apply", {"config": document, "prune": True})
    assert on_call(world)["people"] == ["p2"]


def test_what_is_named_cannot_be_deleted(world):
    world.post("/people", person("p4"))
    world.post("/rotas/db/overrides", {"person": "p4", "for": "1h"})

    assert "rota db" in world.delete("/people/p1", expect=409)["message"]
    assert "override 1" in world.delete("/people/p4", expect=409)["message"]
    assert "person p1" in world.delete("/channels/push", expect=409)["message"]
    world.delete("/rotas/db")
    world.post("/rotas", ROTA)
    assert on_call(world)["people"] == ["p1"]


def test_pruning_a_person_ends_their_overrides(world):
    world.post("/config/apply", {"config": {"people": [person("p4")]}})
    world.post("/rotas/db/overrides", {"person": "p4", "for": "1h"})

    world.post("/config/apply", {"config": {"people": []}, "prune": True})
    world.post("/people", person("p4"))

    assert on_call(world)["people"] == ["p1"]


def test_another_process_names_recipients_with_reasons_and_no_query(world):
    other = world.another_runtime()
    other.current_config()
    world.post("/rotas", {"name": "weekend", "layers": [WEEKENDS]})
    world.post("/rotas/db/overrides", {"person": "p2", "for": "1h"})
    store_row(world, "person", "broken", {})
    # As a backtest changes it.
    config = other.current_config().changed({}).with_silences([])
    statements = []
    event.listen(other.database.engine, "checkout", lambda *call: statements.append(call))

    found, missing = config.roster.recipients(["p2", "p3", "broken"], ["db", "weekend"], world.now)

    assert [(one.person.name, one.reason) for one in found] == [
        ("p2", "on call for db, override by admin, and named directly"),
        ("p3", "named directly"),
    ]
    assert missing == [
        "no one is on call for weekend",
        "the person broken is deleted or cannot be read",
    ]
    assert statements == []


def test_a_long_list_of_shifts_goes_on_where_it_stopped(world):
    world.patch("/rotas/db", {"layers": [WEEKLY | {"shift": "1m"}]})

    listed = world.get("/rotas/db/shifts")

    assert listed["next_since"] == listed["items"][-1]["ends_at"]
    world.get("/rotas/db/shifts?until=2030-01-01T00:00:00Z", expect=422)


def read_feed(world, url):
    return world.send("GET", urlsplit(url).path, b"", {})


def test_the_feed_has_a_persons_shifts_and_can_be_replaced(world, p2):
    world.post("/rotas/db/overrides", WEDNESDAY, token=p2)
    url = world.post("/people/p2/feed", token=p2)["url"]

    events = Calendar.from_ical(read_feed(world, url)[1]).events

    assert [f"{one.start:%d %H}-{one.end:%d %H}" for one in events[:3]] == [
        "06 00-07 00",
        "11 08-15 23",
        "17 23-18 08",
    ]
    assert len({one["uid"] for one in events}) == len(events)
    token = url.rpartition("/")[2].removesuffix(".ics")
    assert token not in world.dump() + world.app.test_client().get("/metrics").text
    assert token not in world.runtime.redactor().text(f"GET {url}")
    world.get("/alerts", token=token, expect=401)
    world.post("/people/p1/feed", token=p2, expect=403)
    newer = world.post("/people/p2/feed", token=p2)["url"]
    assert (read_feed(world, url)[0], read_feed(world, newer)[0]) == (404, 200)
    world.delete("/people/p2/feed", token=p2)
    assert read_feed(world, newer)[0] == 404


def test_a_feed_does_not_pass_to_a_new_person_of_the_same_name(world):
    world.post("/people", person("p4"))
    url = world.post("/people/p4/feed")["url"]

    world.delete("/people/p4")
    world.post("/people", person("p4"))

    assert read_feed(world, url)[0] == 404
