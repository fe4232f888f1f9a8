import json

import pytest

from tests.support.bodies import sample

CASES = json.loads(sample("cases.json"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_sample_gives_its_events(world, case):
    hook = world.source(kind=case["file"].split("/")[0])
    headers = {"Content-Type": case["content_type"]} if case["content_type"] else {}

    status, answer = hook.raw(sample(case["file"]), headers)

    stored = world.items("/events")
    if not case["accepted"]:
        assert status == 400
        assert [(e["outcome"], e["reason"]) for e in stored] == [("refused", answer["message"])]
        return
    assert status == 200
    assert [event["id"] for event in stored] == [receipt["id"] for receipt in answer["events"]]
    assert len(stored) == len(case["events"])
    for event, expected in zip(stored, case["events"], strict=True):
        assert {field: event[field] for field in expected} == expected
        assert event["source"] == "prod"
    firing = [event for event in stored if event["status"] == "firing"]
    assert world.count("/alerts?state=firing") == len(firing)


def test_late_and_repeated_posts_do_not_reorder_an_alert(world, ops):
    hook = world.source(kind="alertmanager")
    story = ["firing", "resolved", "stale-firing-from-peer", "refire", "resolved"]

    outcomes = [hook.send(sample(f"alertmanager/{name}.json"))["outcome"] for name in story]

    assert outcomes == ["notified", "notified", "stale", "notified", "stale"]
    assert [alert["state"] for alert in world.items("/alerts")] == ["resolved", "firing"]
    assert world.queued() == ["fired", "resolved", "fired"]


def test_nul_is_replaced_and_other_text_survives(world):
    event = world.source(kind="alertmanager").send(sample("alertmanager/nul-and-controls.json"))

    assert event["labels"]["line"] == "unit\ufffdname"
    assert event["summary"] == "read\ufffdfailed \x1b[31mred\x1b[0m\r\nnext line"
    assert r"sequence \u0000 stays; {{ braces }} {x} %s" in event["annotations"]["description"]


def test_loose_types_keep_their_spelling(hook):
    event = hook.send(sample("generic/loose-types.json"))

    labels = event["labels"]
    assert event["fingerprint"] == "9007199254740993"
    assert (labels["load"], labels["ok"], labels["outlets"]) == ("41.5", "false", "[1,2]")
    assert labels["site"] == '{"floor":2}'
    assert labels["severity"] == "P1"
    assert "owner" not in labels
