import re

import pytest
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from tests.support.actions import shell
from tests.support.rotas import WEEKLY


@pytest.fixture
def document(world):
    return world.send("GET", "/api/openapi.json", b"", {})[1]


def test_the_openapi_document_is_valid_and_complete(world, document):
    validate(document)
    described = {
        (method.upper(), re.sub("{.*?}", "*", path)): operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }
    served = {
        (method, re.sub("<.*?>", "*", rule.rule))
        for rule in world.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if not rule.rule.startswith(("/api/docs", "/api/openapi", "/api/config.", "/approve/"))
        # A page for people, and callbacks that only Twilio can sign.
        and not rule.rule.startswith(("/hook/ack/", "/hook/twilio/"))
        # Alertmanager's own document describes these.
        and not rule.rule.startswith(("/api/v2/", "/-/"))
        and rule.rule != "/"
    }
    assert described.keys() == served
    for route, operation in described.items():
        assert operation["summary"], route
        assert any(status.startswith("2") for status in operation["responses"]), route


def test_every_answer_matches_the_document(world, document, hook, ops):
    world.post("/netgroups", {"name": "lan", "prefixes": ["192.0.2.0/24"]})
    world.rule(cooldown="1m")
    world.job_rule(shell("true"), require_approval=True)
    world.post("/workspaces", {"name": "net", "git": {"url": "file:///srv/net"}})
    world.post("/projects", {"name": "infra", "path": "/srv/infra"})
    world.post("/schedules", {"name": "daily", "cron": "0 3 * * *", "action": shell("true")})
    world.post("/checks", {"name": "own", "kind": "http", "targets": [ops["url"]]})
    world.post("/heartbeats", {"name": "backup", "period": "1h"})
    world.post("/inhibitions", {"name": "x", "while_firing": "false", "inhibit": "true"})
    world.post("/escalations", {"name": "x", "steps": [{"after": "1h", "channels": ["ops"]}]})
    contacts = [{"channel": "ops", "to": "p1"}]
    world.post("/people", {"name": "p1", "token_name": "admin", "contacts": contacts})
    world.post("/rotas", {"name": "x", "layers": [WEEKLY | {"people": ["p1"]}]})
    world.post("/rotas/x/overrides", {"person": "p1", "for": "1h"})
    other = [{"field": "host", "value": "other"}]
    world.post("/windows", {"name": "x", "cron": "0 3 * * *", "for": "1h", "matchers": other})
    world.store_secret("X", "a value")
    world.sweep("checks")
    world.sweep("monitors")
    world.silence(name="Other")
    hook.fire()
    world.sweep("expiry")
    world.post("/runbooks", {"name": "x", "steps": [{"name": "a", "kind": "wait", "for": "1m"}]})
    world.post("/runbooks/x/run", {"alert_id": world.items("/alerts?state=firing")[0]["id"]})
    for template, item in document["paths"].items():
        if not template.startswith("/api/v1") or "get" not in item:
            continue
        path = template.removeprefix("/api/v1")
        if "{" in path:
            first = world.items(path.partition("/{")[0])[0]
            path = re.sub("{.*?}", str(first.get("id") or first["name"]), path)
        schema = item["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        validator = OAS31Validator({**schema, "components": document["components"]})
        assert [error.message for error in validator.iter_errors(world.get(path))] == [], path


def test_the_reference_page_works_offline(world):
    client = world.app.test_client()
    page = client.get("/api/docs/").text

    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert any(asset.endswith(".js") for asset in assets)
    assert all(asset.startswith("/") and client.get(asset).status_code == 200 for asset in assets)
    assert '"validatorUrl": null' in page


def test_lists_are_paged_newest_first(world, hook):
    hook.receipts([{"name": f"Alert{n}", "host": f"web-{n % 2}"} for n in range(5)])

    first = world.get("/alerts?host=web-0&limit=2&count=true")
    hook.fire("Newer", host="web-0")
    rest = world.get(f"/alerts?host=web-0&limit=2&cursor={first['next_cursor']}")

    assert [item["name"] for item in first["items"] + rest["items"]] == [
        "Alert4",
        "Alert2",
        "Alert0",
    ]
    assert (first["total"], rest["next_cursor"], "total" in rest) == (3, None, False)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "problem"),
    [
        ("GET", "/alerts?limit=1001", b"", 422, "limit"),
        ("GET", "/alerts?sate=firing", b"", 422, "sate: Unknown field"),
        ("GET", "/alerts?state=open", b"", 422, "firing, resolved"),
        ("GET", "/alerts?host=%00", b"", 422, "NUL"),
        ("GET", "/alerts?cursor=" + "9" * 30, b"", 422, "cursor"),
        ("GET", "/alerts/" + "9" * 30, b"", 404, "Nothing is at this address"),
        ("GET", "/alerts/7", b"", 404, "no alert 7"),
        ("PUT", "/sources", b"", 405, "GET, HEAD, OPTIONS, POST"),
        ("POST", "/sources", b"{", 400, "not JSON"),
        ("POST", "/sources", b"[]", 422, "JSON object"),
        ("POST", "/sources", b" " * 2**21, 413, "1 MiB"),
        ("POST", "/sources", b'{"kind": []}', 422, "kind: Must be one of"),
        ("POST", "/sources", b'{"kind": "generic", "name": "a\\n"}', 422, "name: Use up to"),
        ("POST", "/sources", b'{"kind": "generic", "name": "job"}', 422, "own events"),
        ("POST", "/sources", b'{"kind": "generic", "name": "prod"}', 409, "PATCH"),
        ("POST", "/sources", b'{"kind": "generic", "name": "a", "\\ud800": 1}', 422, "Unknown"),
        ("PATCH", "/sources/prod", b'{"dedup_window": 5}', 422, "such as 90s"),
        ("PATCH", "/sources/prod", b'{"name": "other"}', 422, "cannot change"),
        ("POST", "/tokens", b"", 422, "name: Missing"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_name_the_cause(world, hook, method, path, body, status, problem):
    headers = {"Authorization": f"Bearer {world.token}"}

    answered, answer = world.send(method, f"/api/v1{path}", body, headers)

    assert (answered, answer["code"]) == (status, status)
    assert problem in answer["message"]


def test_a_patch_keeps_the_other_fields_and_the_token(world):
    hook = world.source(dedup_window="90s")

    changed = world.patch("/sources/prod", {"resolve_after": "1h30m"})

    assert (changed["dedup_window"], changed["resolve_after"]) == ("1m30s", "1h30m")
    assert changed["hook_path"] == hook.path


def test_status_warns_while_no_channel_exists(world, receiver):
    assert "No channel" in world.get("/status")["warnings"][0]
    world.channel(receiver)
    assert world.get("/status")["warnings"] == []


def test_metrics_are_labelled_by_rule_and_hold_no_token(world, hook, ops):
    hook.fire(severity="critical")
    client = world.app.test_client()
    client.open("/nowhere", method="INVENTED")

    text = client.get("/metrics").text

    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["tocsin_alerts_firing", "critical"] == values["tocsin_outbox_pending",] == 1
    assert values["tocsin_events_total", "notified"] >= 1
    assert 'url_rule="/hook/<token>"' in text
    assert hook.path not in text
    assert "INVENTED" not in text
