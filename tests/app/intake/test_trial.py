"""Trying a mapping before it is saved."""

from tests.support.bodies import sample

MAPPING = {"name": "body.title", "labels_from": "body.tags"}
BODY = {"title": "DiskFull", "tags": ["team:db", 7], "password": "hunter22"}


def tried(world, expect=200, **asked):
    return world.post("/sources/preview", asked, expect=expect)


def test_a_pasted_body_shows_its_events_and_what_was_dropped_and_saves_nothing(world, ops):
    mapping = {**MAPPING, "annotations": {"password": "body.password"}}

    [event] = tried(world, mapping=mapping, body=BODY)["events"]

    assert (event["name"], event["labels"]) == ("DiskFull", {"team": "db"})
    assert event["annotations"] == {"password": "[redacted]"}
    assert event["dropped"][0].startswith("labels_from: left out 7.")
    assert (world.count("/events"), world.count("/sources")) == (0, 0)


def test_a_sources_last_request_is_tried_even_if_it_was_refused(world, hook):
    assert hook.raw({"check": "Disk", "password": "hunter22"})[0] == 400
    [refused] = world.items("/events")

    as_it_is = tried(world, source="prod")
    mapped = tried(world, source="prod", mapping={"name": "body.check"})

    assert (as_it_is["events"], as_it_is["refused"]) == ([], [refused["reason"]])
    assert (mapped["event_id"], mapped["events"][0]["name"]) == (refused["id"], "Disk")
    assert world.get("/sources/prod")["mapping"] is None
    assert "hunter22" not in world.get(f"/events/{refused['id']}/raw")["body"]


def test_an_events_request_is_tried_with_another_kind(world, hook):
    event = hook.send(sample("cloudwatch/alarm.json"))

    assert (
        tried(world, kind="cloudwatch", event_id=event["id"])["events"][0]["name"] == "orders-depth"
    )


def test_mistakes_are_named(world, hook):
    assert "mapping.name: line 1" in tried(world, 422, mapping={"name": "x"}, body={})["message"]
    assert "No request of this source" in tried(world, 422, source="prod")["message"]
    assert "no event 99" in tried(world, 422, event_id=99)["message"]
    assert "not JSON" in tried(world, body="{")["refused"][0]
    hook.fire(padding="x" * 300_000)
    assert "too large to keep" in tried(world, 422, source="prod")["message"]
