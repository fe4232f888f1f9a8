"""Stored configuration that no longer validates, as a rollback leaves it."""

import json
from functools import partial

import pytest
import yaml

from app.maintenance.sweeps import SWEEPS
from app.watch.monitors import workers
from tests.support.actions import shell
from tests.support.stored_config import spoil, store_row
from tests.support.visitor import Visitor

BODY = b'{"name": "DiskFull"}'
SPECS = {
    "source": {"kind": "generic"},
    "netgroup": {"prefixes": ["192.0.2.0/24"]},
    "channel": {"kind": "webhook", "url": "http://127.0.0.1:9/", "enabled": False},
    "rule": {"when": "false", "action": shell("true")},
    "inhibition": {"while_firing": "false", "inhibit": "false"},
    "escalation": {"remind_every": "1h"},
    "window": {"cron": "0 3 * * *", "for": "1h", "matchers": [{"field": "host", "value": "a"}]},
    "check": {"kind": "tcp", "targets": ["127.0.0.1:9"]},
    "heartbeat": {"period": "1h"},
    "workspace": {"path": "/srv/net"},
    "project": {"path": "/srv/infra"},
    "schedule": {"every": "1h", "action": shell("true")},
}


def unreadable(world):
    return [(one["kind"], one["name"]) for one in world.get("/config/unreadable")["items"]]


def spoil_one_of_each(world):
    for kind, spec in SPECS.items():
        world.post(f"/{kind}s", {"name": "x", **spec})
        spoil(world, kind, "x", name="not a name")


def test_alerts_go_on_and_tocsin_says_what_it_cannot_read(world, hook, ops, receiver):
    def heartbeats():
        world.runtime.run(partial(workers.beat, queues=["deliveries"]))
        world.sweep("proof-of-life")
        return [one.path for one in receiver.attempts].count("/alive")

    world.restart(heartbeat_url=f"{receiver.url}/alive")
    world.post("/netgroups", {"name": "lan", **SPECS["netgroup"]})
    spoil(world, "netgroup", "lan", prefixes=["nowhere"])

    assert hook.raw(BODY)[0] == 200
    assert world.evaluate("config-unreadable") == ["netgroup lan"]
    world.deliver()
    assert sorted(receiver.news()) == [("fired", "DiskFull"), ("fired", "config-unreadable")]
    assert heartbeats() == 0
    assert "netgroup lan cannot be read: prefixes" in world.get("/status")["warnings"][0]
    findings = world.get("/status/checkup")["findings"]
    assert [one["state"] for one in findings if one["subject"] == "configuration"] == ["problem"]

    world.delete("/netgroups/lan")
    assert (world.evaluate("config-unreadable"), heartbeats()) == ([], 1)


def test_every_kind_can_be_seen_changed_replaced_and_deleted(world, hook):
    for kind, spec in SPECS.items():
        path = f"/{kind}s/x"
        world.post(f"/{kind}s", {"name": "x", **spec})
        stored = spoil(world, kind, "x")
        shown = world.get(path)
        assert shown["unreadable"] == "from_the_future: Unknown field."
        assert shown["stored"] == {**stored, "from_the_future": True}
        assert shown in world.items(f"/{kind}s")
        assert hook.raw(BODY)[0] == 200

        assert "unreadable" not in world.patch(path, {})
        spoil(world, kind, "x", name="not a name")
        assert "unreadable" not in world.post(f"/{kind}s", {"name": "x", **spec})
        spoil(world, kind, "x", name="not a name")
        world.delete(path)
        assert unreadable(world) == []


def test_a_bad_value_is_never_dropped_by_a_change_to_another_field(world):
    world.job_rule(shell("true"), require_approval=True)
    spoil(world, "rule", "fix", require_approval="by two people")

    assert "require_approval" in world.patch("/rules/fix", {"priority": 1}, expect=422)["message"]


def test_an_unreadable_rule_is_changed_only_by_those_who_may_run_commands(world, ops):
    stored = world.rule() and spoil(world, "rule", "route")
    refused = {"token": world.token_for("operator"), "expect": 403}

    world.delete("/rules/route", **refused)
    world.delete("/config/unreadable/rule/route", **refused)
    world.patch("/rules/route", {}, **refused)
    world.post("/rules", stored, **refused)
    world.post("/config/apply", {"config": {"rules": [stored]}}, **refused)


def test_files_export_replace_and_prune_them(world):
    document = {f"{kind}s": [{"name": "x", **spec}] for kind, spec in SPECS.items()}
    world.post("/config/apply", {"config": document})
    for kind in SPECS:
        spoil(world, kind, "x")
    assert all(items[0]["from_the_future"] for items in world.get("/config").values())

    del document["checks"]
    plan = world.post("/config/apply", {"config": document, "prune": True})

    assert [one["action"] for one in plan["changes"]] == ["update"] * 11 + ["delete"]
    assert plan["changes"][0]["before"] == {"from_the_future": True}
    assert (unreadable(world), world.items("/checks")) == ([], [])


def test_the_command_line_shows_and_deletes_them(world, cli):
    spoil_one_of_each(world)
    store_row(world, "gadget", "night", {"people": ["a"]})

    assert all("x cannot be read" in cli.run(f"{kind}s list").output for kind in SPECS)
    assert "not a name" in cli("checks show x")
    assert "gadget night: This release has no such kind" in cli("config unreadable")

    cli("config unreadable --delete gadget night")
    cli("checks remove x")
    assert len(unreadable(world)) == len(SPECS) - 1


def test_the_console_shows_replaces_and_deletes_them(world):
    admin = Visitor(world).signed_in_as("admin")
    spoil_one_of_each(world)
    store_row(world, "gadget", "night", {"people": ["<b>"]})
    for path in ("/", "/sources", "/channels", "/rules", "/routing", "/silences", "/checks"):
        assert "unreadable" in admin.text(path), path
    assert "unreadable" in admin.text("/drift")
    assert admin.get("/rules/x").location == "/unreadable"
    assert "&lt;b&gt;" in admin.text("/unreadable")

    for mistake in ("period: soon", "{", "", "- a"):
        refused = admin.post("/unreadable/heartbeat/x", {"yaml": mistake})
        assert (refused.status_code, "Nothing was saved" in refused.text) == (422, True)
    for kind, spec in SPECS.items():
        text = yaml.safe_dump(json.loads(json.dumps(spec)))
        assert admin.post(f"/unreadable/{kind}/x", {"yaml": text}).status_code == 303, kind
    admin.post("/unreadable/gadget/night/delete")

    assert "Every stored item can be read" in admin.text("/unreadable")


@pytest.mark.parametrize("fields", [{}, {"dedup_window": "a while"}])
def test_a_source_goes_on_without_fields_that_it_can_do_without(world, hook, fields):
    spoil(world, "source", "prod", **fields)

    assert (hook.raw(BODY)[0], unreadable(world)) == (200, [("source", "prod")])


@pytest.mark.parametrize("fields", [{"kind": "newer"}, {"require_signature": "twice"}])
def test_any_other_unreadable_source_has_its_sender_try_again(world, hook, fields):
    stored = spoil(world, "source", "prod", **fields)
    assert hook.raw(BODY)[0] == 503
    assert world.send("POST", f"/hook/{'a' * 20}", BODY, {})[0] == 404

    # By another process, so that this one's copy of the configuration is out of date.
    store_row(world, "source", "prod", stored)
    assert hook.raw(BODY)[0] == 200


def test_sources_with_their_own_tokens_are_mended_one_at_a_time(world):
    for name in "ab":
        world.source(name, token_ref=world.secret(name.upper(), name * 20))
    for name in "ab":
        spoil(world, "source", name, kind="newer")
    assert world.send("POST", f"/hook/{'a' * 20}", BODY, {})[0] == 503

    world.patch("/sources/a", {"kind": "generic"})

    assert [world.send("POST", f"/hook/{name * 20}", BODY, {})[0] for name in "ab"] == [200, 503]


def test_an_unreadable_rotation_brings_no_retired_token_back(world, hook):
    current = world.post("/sources/prod/rotate")["hook_path"]
    spoil(world, "rotation", "source prod", count="one")
    assert (hook.raw(BODY)[0], world.send("POST", current, BODY, {})[0]) == (503, 503)

    world.delete("/config/unreadable/rotation/source prod")

    newest = world.get("/sources/prod")["hook_path"]
    assert (hook.raw(BODY)[0], world.send("POST", newest, BODY, {})[0]) == (404, 200)


def test_an_unreadable_heartbeat_is_neither_unknown_nor_late(world):
    path = world.post("/heartbeats", {"name": "backup", "period": "1h"})["ping_path"]
    spoil(world, "heartbeat", "backup", period="often")
    world.advance("2h")
    world.sweep("heartbeats")

    assert (world.send("GET", path, b"", {})[0], world.count("/alerts")) == (503, 0)


@pytest.mark.parametrize("fields", [{}, {"kind": "newer"}, {"retry": {"first": "soon"}}])
def test_alerts_wait_for_an_unreadable_channel(world, hook, receiver, pager, fields):
    world.rule(when="event.name == 'Chosen'", channels=["pager"])
    stored = spoil(world, "channel", "pager", **fields)
    hook.fire("Critical", severity="critical")
    hook.fire("Chosen")
    hook.fire("Unheard")
    hook.resolve("Chosen")
    world.sweep("outbox")
    world.deliver()
    assert receiver.attempts == []

    world.post("/channels", stored)
    world.deliver()

    assert ("fired", "Critical") in receiver.news()
    assert world.queued("pager") == ["fired", "fired", "resolved"]


def test_an_alert_that_an_unreadable_rule_missed_is_sent_once_it_is_fixed(
    world, hook, receiver, pager
):
    world.rule(channels=["pager"])
    stored = spoil(world, "rule", "route")
    hook.fire()
    world.advance("5m")
    world.sweep("review")
    assert (world.queued("pager"), world.count("/events")) == ([], 1)

    world.post("/rules", stored)
    world.sweep("review")
    world.deliver()

    assert receiver.news("/pager") == [("fired", "DiskFull")]


@pytest.mark.parametrize("fires", ["before", "after"])
def test_an_unreadable_escalation_goes_on_once_it_is_fixed(world, hook, ops, pager, fires):
    def queued_after(duration):
        world.advance(duration)
        world.sweep("escalation")
        return world.queued("pager")

    world.post("/escalations", {"name": "x", "steps": [{"after": "5m", "channels": ["pager"]}]})
    if fires == "before":
        hook.fire()
    stored = spoil(world, "escalation", "x")
    if fires == "after":
        hook.fire()
    assert queued_after("10m") == []

    world.post("/escalations", stored)
    queued_after("1m")

    assert queued_after("5m") == ["fired"]


def test_an_unreadable_silence_holds_nothing_back(world, hook, ops):
    world.silence(name="DiskFull")
    world.sql("""UPDATE silences SET matchers = '[{"from_the_future": true}]'""")
    world.restart()

    assert (hook.raw(BODY)[0], world.queued()) == (200, ["fired"])


def test_events_decided_under_what_is_now_unreadable_are_still_explained(world, hook, ops):
    world.rule()
    event = hook.fire()
    world.deliver()
    world.sql("""UPDATE config_items SET spec = '{"name": 1}' WHERE kind IN ('rule', 'channel')""")
    world.delete("/sources/prod")
    world.restart()

    explained = world.get(f"/events/{event['id']}/explain")

    assert [(one["channel"], one["sent"]) for one in explained["channels"]] == [("ops", True)]
    assert [(one["rule"], one["matched"]) for one in explained["rules"]] == [("route", True)]


def test_no_sweep_fails_on_what_is_unreadable(world, hook):
    spoil_one_of_each(world)
    hook.fire()
    world.advance("2h")

    for name in SWEEPS:
        world.sweep(name)

    assert {one["name"] for one in world.get("/status")["sweeps"] if one["problem"]} == set()
