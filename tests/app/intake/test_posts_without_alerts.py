"""A post that is accepted and gives no alert leaves a record that says why."""

import json

import pytest

from tests.support.bodies import sample
from tests.support.visitor import Visitor


def changed(name, **fields):
    return {**json.loads(sample(f"{name}.json")), **fields}


@pytest.mark.parametrize(
    ("kind", "body", "reason"),
    [
        ("github-actions", {"zen": "Hello"}, "ping"),
        ("github-actions", changed("github-actions/failure", action="requested"), "not ended"),
        ("sentry", changed("sentry/issue-resolved", action="assigned"), "assignment"),
        ("zabbix", changed("zabbix/problem", is_update="1"), "update"),
    ],
)
def test_a_senders_other_news_is_explained_and_tells_no_one(world, ops, kind, body, reason):
    assert world.source(kind=kind).receipts(body) == []

    [event] = world.items("/events?source=prod")
    assert (event["cause"], event["outcome"], event["alert_id"]) == ("ignored", "recorded", None)
    assert reason in event["reason"]
    assert (world.count("/alerts"), world.queued()) == (0, [])
    assert reason in Visitor(world).signed_in_as("viewer").get(f"/events/{event['id']}").text
    assert reason in world.post("/sources/preview", {"source": "prod"})["ignored"]
    assert world.post("/config/backtest", {"config": {}, "since": "1d"})["events"] == 0


def test_a_body_that_a_mapping_finds_nothing_in_is_kept_for_another_try(world):
    mapping = {"each": "get(body, 'findings', [])", "name": "item.title"}
    hook = world.source(mapping=mapping)

    assert hook.receipts({"results": [{"title": "OpenPort"}], "password": "hunter22"}) == []

    [event] = world.items("/events?source=prod")
    assert "mapping.each" in event["reason"]
    assert "hunter22" not in world.get(f"/events/{event['id']}/raw")["body"]
    corrected = {"source": "prod", "mapping": {**mapping, "each": "body.results"}}
    assert world.post("/sources/preview", corrected)["events"][0]["name"] == "OpenPort"


@pytest.mark.parametrize(("kind", "body"), [("prometheus", []), ("log", {"message": "started"})])
def test_an_empty_batch_and_an_ordinary_log_line_leave_no_record(world, kind, body):
    assert world.source(kind=kind).receipts(body) == []
    assert world.count("/events") == 0


def test_a_sentry_alert_is_never_taken_for_other_news(world):
    hook = world.source(kind="sentry")
    activity = changed("sentry/issue-resolved", action="triggered")
    activity["data"]["issue"]["status"] = "unresolved"

    assert hook.send(activity)["status"] == "firing"
    assert hook.raw({**activity, "data": {"something_new": {}}})[0] == 400
