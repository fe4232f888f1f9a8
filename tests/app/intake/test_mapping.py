import json

import pytest

from tests.support.bodies import sample

MAPPING = {
    "each": "body.findings",
    "name": "item.rule.title",
    "status": "item.open ? 'firing' : 'resolved'",
    "severity": "item.score >= 7 ? 'critical' : 'info'",
    "host": "item.machine",
    "fingerprint": "item.id",
    "labels": {"account": "body.account"},
    "labels_from": "item.tags",
}


def finding(**changes):
    usual = {"id": 10**25, "rule": {"title": "Open port"}, "open": True, "score": 7.5}
    return {**usual, "machine": "db-1", "tags": {"team": "db", "replicas": 3}, **changes}


def test_any_json_becomes_events_that_fire_and_resolve(world, ops):
    hook = world.source(mapping=MAPPING)

    fired = hook.send({"account": "é", "findings": [finding()]})
    assert (fired["name"], fired["severity"], fired["host"]) == ("Open port", "critical", "db-1")
    assert fired["labels"].items() >= {"account": "é", "team": "db", "replicas": "3"}.items()
    resolved = hook.send({"account": "é", "findings": [finding(open=False)]})
    assert (resolved["alert_id"], world.queued()) == (fired["alert_id"], ["fired", "resolved"])


def test_an_expression_that_fails_loses_a_field_and_not_the_alert(world, ops):
    event = world.source(mapping=MAPPING).send({"findings": [{"id": 1}]})

    assert event["name"].startswith("Unnamed alert ")
    assert (event["status"], event["outcome"]) == ("firing", "notified")
    assert "name: " in event["annotations"]["tocsin_mapping"]


def test_a_body_that_has_no_list_or_is_too_large_is_refused_with_the_cause(world):
    hook = world.source(mapping=MAPPING)

    assert "mapping.each gives no list" in hook.raw({"other": 1})[1]["message"]
    assert hook.raw({"findings": ["x" * 2**20]})[0] == 413


@pytest.mark.parametrize(
    ("mapping", "problem"),
    [
        ({"name": "event.name"}, "mapping.name: line 1, column"),
        ({"nmae": "body.x"}, "Did you mean name?"),
        ({"labels": {"a": "body.x.all(a, a.all(b, b))"}}, "nested in a loop"),
    ],
)
def test_a_bad_mapping_is_refused_when_saved(world, mapping, problem):
    spec = {"name": "prod", "kind": "generic", "mapping": mapping}

    assert problem in world.post("/sources", spec, expect=422)["message"]


def test_tags_as_pairs_become_labels(world):
    hook = world.source(mapping=json.loads(sample("generic/tags-as-pairs.mapping.json")))

    event = hook.send(sample("sentry/plugin.json"))

    assert (event["labels"]["team"], event["annotations"]) == ("payments", {})


def test_what_a_mapping_cannot_use_is_named_on_the_alert(world):
    mapping = {"name": "'A'", "labels_from": "body.tags", "starts_at": "body.at", "status": "'ok'"}

    event = world.source(mapping=mapping).send({"tags": ["team:db", [1, 2, 3]], "at": "1/2/27"})

    note = event["annotations"]["tocsin_mapping"]
    assert (event["labels"]["team"], event["status"]) == ("db", "firing")
    for part in ("labels_from: left out [1,2,3]", "starts_at: left out 1/2/27", "status: 'ok'"):
        assert part in note


def test_a_script_may_also_send_tags_and_unix_times(hook):
    event = hook.fire(labels=["team:db", 7], starts_at=1700000000500)

    assert event["labels"]["team"] == "db"
    assert event["starts_at"].startswith("2023-11-14T22:13:20.5")
    assert event["annotations"]["tocsin_unread"].startswith("labels: left out 7.")


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("json.decode(body.inner).a[0]", "b\ufffd"),
        ("body.text.trim().split(' ')[0].lower().replace('é', 'e')", "ete"),
        ("[body.text.trim().substring(4).upper(), 'x'].join('/')", "DB-7/x"),
        ("'%s!'.format([body.text.extract('db-([0-9]+)')])", "7!"),
        ("get(body, 'no.such', get(body, 'list.0.a'))", "c"),
        ("string(base64.decode('YQ=='))", "a"),
    ],
)
def test_json_and_string_functions(world, expression, name):
    body = {"inner": '{"a": ["b\\u0000"]}', "text": " ÉTÉ db-7 ", "list": [{"a": "c"}]}

    tried = world.post(
        "/sources/preview", {"mapping": {"name": expression}, "body": body}, expect=200
    )

    assert [(one["name"], one["dropped"]) for one in tried["events"]] == [(name, [])]


@pytest.mark.parametrize(
    "expression",
    [
        "body.a.replace('', body.a)",
        "body.a.join(body.b)",
        "body.a.extract(body.b)",
        "body.a.extract('(')",
        "body.a.replace('a', 'aaaaaaaaa').replace('a', 'aaaaaaaaa')",
        "{'a': body.?x}",
    ],
)
def test_an_expression_that_could_take_the_process_down_is_refused(world, expression):
    spec = {"name": "prod", "kind": "generic", "mapping": {"name": expression}}

    assert "mapping.name: line 1" in world.post("/sources", spec, expect=422)["message"]


def test_alerts_without_a_name_stay_apart_and_still_resolve(world):
    mapping = {"name": "body.title", "host": "body.host", "status": "body.state"}
    hook = world.source(mapping=mapping)

    disk = hook.send({"host": "a", "check": "disk", "state": "firing"})
    cpu = hook.send({"host": "a", "check": "cpu", "state": "firing"})
    hook.send({"state": "resolved", "check": "disk", "host": "a"})

    assert disk["name"] != cpu["name"]
    assert [alert["id"] for alert in world.items("/alerts?state=firing")] == [cpu["alert_id"]]


def test_a_scripts_alerts_without_a_name_are_told_apart_by_their_labels(world, hook):
    for check in ("disk", "cpu"):
        hook.send({"host": "a", "labels": {"check": check}})

    assert len({alert["name"] for alert in world.items("/alerts?state=firing")}) == 2


@pytest.mark.parametrize("word", ["Critical.", " CRITICAL!", "\uff43\uff52\uff49\uff54"])
def test_a_keyword_is_read_as_people_type_it(hook, word):
    event = hook.fire(severity=word, status="Resolved.")

    assert (event["severity"], event["status"]) == ("critical", "resolved")
