import pytest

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

    assert (event["name"], event["status"], event["outcome"]) == (
        "Unnamed alert",
        "firing",
        "notified",
    )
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
