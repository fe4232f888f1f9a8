import re

import pytest
from sqlalchemy.exc import DBAPIError

from app.access.roles import ROLES, Actor
from app.base.errors import Forbidden
from app.config_files.sections import section_of
from app.intake.sources import sources
from tests.support.actions import shell
from tests.support.rotas import WEEKLY
from tests.support.stored_config import store_row
from tests.support.visitor import Visitor

# They take a body, and change nothing.
ONLY_READ = ("/preview", "/config/diff", "/config/backtest")
OTHER_HOST = {"field": "host", "value": "other"}


def operations(world):
    """Each API operation as (method, path, permission), from the published document."""
    _, document = world.send("GET", "/api/openapi.json", b"", {})
    return [
        (method.upper(), path, operation.get("x-permission"))
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if path.startswith("/api/") and method != "parameters"
    ]


def test_every_route_is_tried_with_every_role_and_with_none(world):
    tokens = {role: world.post("/tokens", {"name": f"a-{role}", "role": role}) for role in ROLES}
    for method, template, permission in operations(world):
        path = re.sub("{.*?}", "999", template)
        assert permission is not None, template
        assert method == "GET" or permission != "view" or path.endswith(ONLY_READ), template
        assert world.send(method, path, b"", {})[0] == 401, template
        assert world.send(method, path, b"", {"Authorization": "Bearer wrong"})[0] == 401
        for role, token in tokens.items():
            status, _ = world.send(method, path, b"", {"Authorization": f"Bearer {token['token']}"})
            assert (status == 403) == (permission not in ROLES[role]), (template, role)
            assert status < 500


def test_services_check_for_themselves(world):
    with pytest.raises(Forbidden):
        sources.create(world.runtime, Actor("eve", "responder"), {"name": "a", "kind": "generic"})


def test_actions_say_why_not(world, hook):
    path = f"/alerts/{hook.fire()['alert_id']}"
    viewer = world.token_for("viewer")

    refused = world.get(path, token=viewer)["actions"]["acknowledge"]
    assert refused["allowed"] is False
    assert (
        refused["reason"] == world.post(f"{path}/acknowledge", token=viewer, expect=403)["message"]
    )
    assert world.get(path)["actions"]["acknowledge"] == {"allowed": True, "reason": None}
    assert "already resolved" in world.post(f"{path}/close")["actions"]["close"]["reason"]


def test_a_sources_credentials_need_configure(world, hook):
    shown = world.get("/sources/prod", token=world.token_for("responder"))

    assert {"hook_path", "signing_secret"}.isdisjoint(shown)
    assert world.get("/sources/prod", token=world.token_for("operator"))["hook_path"] == hook.path


def test_a_token_is_shown_once_and_can_be_revoked(world):
    token = world.token_for("viewer")

    assert all("token" not in item for item in world.items("/tokens"))
    world.delete("/tokens/viewer")
    world.get("/alerts", token=token, expect=401)
    assert "last admin" in world.delete("/tokens/admin", expect=409)["message"]


def changes(world, receiver):
    """One successful call of each changing route: (route, path, body, audited action)."""
    alert = world.source("first").fire()["alert_id"]
    specs = {
        "source": {"name": "x", "kind": "generic"},
        "netgroup": {"name": "x", "prefixes": ["192.0.2.0/24"]},
        "channel": {"name": "x", "kind": "webhook", "url": receiver.url},
        "rule": {"name": "x", "when": "true", "action": {"kind": "notify", "channels": ["x"]}},
        "person": {"name": "x"},
        "rota": {"name": "x", "layers": [WEEKLY | {"people": ["x"]}]},
        "inhibition": {"name": "x", "while_firing": "false", "inhibit": "false"},
        "escalation": {"name": "x", "remind_every": "1h"},
        "window": {"name": "x", "cron": "0 3 * * *", "for": "1h", "matchers": [OTHER_HOST]},
        "check": {"name": "x", "kind": "tcp", "targets": ["127.0.0.1:9"]},
        "heartbeat": {"name": "x", "period": "1h"},
        "workspace": {"name": "x", "path": "/srv/net"},
        "project": {"name": "x", "path": "/srv/infra"},
        "schedule": {"name": "x", "every": "1h", "action": shell("true")},
        "runbook": {"name": "x", "steps": [{"name": "fix", **shell("true")}]},
    }
    for kind, spec in specs.items():
        yield "POST", f"/{section_of(kind)}", spec, f"alert.{kind}.create"
        yield "PATCH", f"/{section_of(kind)}/x", {}, f"alert.{kind}.update"
    contacts = [{"channel": "x", "to": "x"}]
    yield "PUT", "/people/x/contacts", {"contacts": contacts}, "alert.person.contacts"
    yield "POST", "/people/x/test", None, "alert.person.test"
    yield "POST", "/people/x/feed", None, "alert.person.feed.create"
    yield "DELETE", "/people/x/feed", None, "alert.person.feed.delete"
    yield "POST", "/rotas/x/overrides", {"person": "x", "for": "1h"}, "alert.override.create"
    override = world.items("/rotas/x/overrides")[0]["id"]
    yield "DELETE", f"/rotas/x/overrides/{override}", None, "alert.override.delete"
    yield "POST", "/sources/x/rotate", None, "alert.source.rotate"
    yield "POST", "/heartbeats/x/rotate", None, "alert.heartbeat.rotate"
    yield "PATCH", "/monitors/jobs-waiting", {"threshold": 1}, "alert.monitor.update"
    yield "POST", "/channels/x/test", None, "alert.channel.test"
    yield "POST", "/channels/x/replay", None, "alert.channel.replay"
    yield "POST", "/schedules/x/run", None, "job.start"
    for verb in ("approve", "reject"):
        gated = world.start_job(shell("true"), require_approval=True)
        yield "POST", f"/approvals/{gated}/{verb}", None, f"approval.{verb}"
    yield "POST", "/jobs", {"action": shell("true")}, "job.start"
    job = world.items("/jobs")[-1]["id"]
    yield "POST", f"/jobs/{job}/cancel", None, "job.cancel"
    yield "POST", f"/jobs/{job}/rerun", None, "job.rerun"
    world.sql("UPDATE jobs SET holds_key = true WHERE id = %(id)s", id=job)
    yield "POST", f"/jobs/{job}/release", None, "job.release"
    yield "POST", "/runbooks/x/run", {"alert_id": alert}, "run.start"
    yield "POST", f"/runs/{world.items('/runs')[-1]['id']}/cancel", None, "job.cancel"
    yield "POST", "/pause", {"for": "1h"}, "job.pause"
    yield "DELETE", "/pause", None, "job.resume"
    for kind in reversed(specs):
        yield "DELETE", f"/{section_of(kind)}/x", None, f"alert.{kind}.delete"
    yield "POST", f"/alerts/{alert}/acknowledge", None, "alert.acknowledge"
    yield "POST", f"/alerts/{alert}/unacknowledge", None, "alert.unacknowledge"
    yield "POST", "/alerts/acknowledge", {"match": "source=first"}, "alert.acknowledge"
    yield "POST", f"/alerts/{alert}/notes", {"text": "Looking."}, "alert.note"
    yield "POST", f"/alerts/{alert}/close", None, "alert.close"
    yield (
        "POST",
        "/silences",
        {"global": True, "confirm": True, "for": "1h"},
        "alert.silence.create",
    )
    yield "DELETE", f"/silences/{world.items('/silences')[-1]['id']}", None, "alert.silence.end"
    yield "POST", "/config/apply", {"config": {"sources": [specs["source"]]}}, "alert.config.apply"
    store_row(world, "gadget", "x", {})
    yield "DELETE", "/config/unreadable/gadget/x", None, "alert.config.delete"
    yield "PUT", "/secrets/TOCSIN_SECRET_X", {"value": "a value"}, "alert.secret.set"
    yield "DELETE", "/secrets/TOCSIN_SECRET_X", None, "alert.secret.delete"
    yield "POST", "/tokens", {"name": "x", "role": "viewer"}, "access.token.create"
    yield "DELETE", "/tokens/x", None, "access.token.revoke"
    yield "POST", "/users", {"name": "x", "role": "viewer"}, "access.user.create"
    user = f"/users/{world.items('/users')[-1]['id']}"
    yield "PATCH", user, {"role": "operator"}, "access.user.update"
    yield "POST", f"{user}/link", None, "access.user.link"
    yield "PUT", "/slack/members/U0P1", {"user": "x"}, "access.slack.link"
    yield "DELETE", "/slack/members/U0P1", None, "access.slack.unlink"
    yield "DELETE", user, None, "access.user.delete"
    Visitor(world).signed_in_as("viewer")
    yield "DELETE", "/sessions/1", None, "access.session.revoke"


def test_every_changing_route_is_audited_in_its_own_transaction(world, receiver):
    routes = world.app.url_map.bind("localhost")
    tried = set()
    for method, path, body, action in changes(world, receiver):
        # With the audit table refusing the entry, the change must not happen either.
        world.sql("ALTER TABLE audit_entries ADD CONSTRAINT broken CHECK (false) NOT VALID")
        before = world.dump()
        world.call(method, path, body, expect=500)
        assert world.dump() == before, path
        world.sql("ALTER TABLE audit_entries DROP CONSTRAINT broken")

        entries = world.count("/audit")
        world.call(method, path, body)
        assert [(e["actor"], e["action"]) for e in world.items("/audit")[entries:]] == [
            ("admin", action)
        ]
        tried.add((method, routes.match(f"/api/v1{path}", method, return_rule=True)[0].rule))

    changing = {
        (method, rule.rule)
        for rule in world.app.url_map.iter_rules()
        for method in rule.methods - {"GET", "HEAD", "OPTIONS"}
        # The approval page calls the same services, and has a test of its own.
        if not rule.rule.startswith(("/hook", "/ping/", "/approve/"))
        # So does Alertmanager's API.
        and not rule.rule.startswith("/api/v2/")
        and not rule.rule.endswith(ONLY_READ)
    }
    assert tried == changing


@pytest.mark.parametrize(
    "statement",
    ["UPDATE audit_entries SET actor = 'x'", "DELETE FROM audit_entries", "TRUNCATE audit_entries"],
)
def test_the_database_keeps_the_audit_trail_append_only(world, statement):
    with pytest.raises(DBAPIError, match="append-only"):
        world.sql(statement)
