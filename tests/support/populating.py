"""Gives every table a row, for backups and for the stored example of each schema."""

from functools import partial

from app.jobs.plans import save_plan
from app.store.schema_version import remember_master_key
from app.watch.monitors import workers
from tests.support.actions import shell
from tests.support.bodies import alert, group
from tests.support.visitor import Visitor

AWKWARD = "tab\t, line\n, back\\slash, \\N, é😀"


def populate(world, receiver):
    """Returns the path of a hook."""
    world.runtime.run(partial(remember_master_key, keyring=world.runtime.keyring, replace=False))
    world.channel(receiver, approvals=True)
    hook = world.source()
    world.call("PUT", "/secrets/TOCSIN_SECRET_STORED", {"value": "a stored value"})
    lan = {"name": "lan", "prefixes": ["192.0.2.0/24"]}
    world.post("/config/apply", {"config": {"netgroups": [lan]}})
    world.post("/workspaces", {"name": "net", "path": "/srv/net"})
    world.post("/schedules", {"name": "nightly", "cron": "0 3 * * *", "action": shell("true")})
    ping_path = world.post("/heartbeats", {"name": "backup", "period": "24h"})["ping_path"]
    world.send("POST", f"{ping_path}/start", AWKWARD.encode(), {})
    world.post("/checks", {"name": "own", "kind": "tcp", "targets": [f"127.0.0.1:{receiver.port}"]})
    world.patch("/monitors/outbox-backed-up", {"threshold": 0})
    world.job_rule(shell("echo", "mended"), when="event.name == 'Gated'", require_approval=True)
    world.post("/runbooks", {"name": "look", "steps": [{"name": "say", **shell("echo", "seen")}]})
    world.silence(name="Muted")
    chat = {"name": "chat", "kind": "slack", "url_ref": world.secret("CHAT", receiver.url)}
    world.post("/channels", {**chat, "group_wait": "0", "fallback": "ops"})
    sides = {"while_firing": "event.name == 'Gated'", "inhibit": "event.name == 'Held'"}
    world.post("/inhibitions", {"name": "cause", **sides})
    world.post("/escalations", {"name": "nag", "remind_every": "1h"})
    world.post("/people", {"name": "p1", "contacts": [{"channel": "ops", "to": "p1"}]})
    layer = {"people": ["p1"], "starts": "2027-01-04T09:00", "shift": "7d"}
    world.post("/rotas", {"name": "db", "layers": [layer]})
    world.post("/rotas/db/overrides", {"person": "p1", "for": "1h"})
    world.post("/people/p1/feed")
    other = [{"field": "host", "value": "other"}]
    world.post("/windows", {"name": "night", "cron": "0 3 * * *", "for": "1h", "matchers": other})
    for name in ("Gated", "Held", "Muted", "Over", "Over"):
        hook.fire(name, summary=AWKWARD)
    hook.resolve("Over")
    world.post("/alerts/1/notes", {"text": AWKWARD})
    world.source("am", "alertmanager").send(group(alert("Watchdog")))
    world.source("prom", "prometheus").send([alert("Series", starts=world.now)])
    world.source("logs", "log").send({"msg": "ALERT: low", "unlisted": 1})
    world.post("/approvals/1/approve")
    world.post("/runbooks/look/run", {"alert_id": 1})
    world.run_jobs()
    world.post("/pause", {"for": "1h"})
    world.post("/people/p1/test")
    world.sweep("handovers")
    world.deliver()
    world.silence(name="Held")
    Visitor(world).signed_in_as("viewer").post("/account/password")
    Visitor(world).sign_in("viewer", "a wrong password")
    world.call("PUT", "/slack/members/U0P1", {"user": "viewer"})
    world.sql(
        "INSERT INTO thread_alerts SELECT 'chat', 'C0ROOM-1.1', key, id, 'alerts',"
        " NULL, NULL, NULL, started_at, false, false FROM alerts WHERE id = 1"
    )
    world.advance("2m")
    for sweep in ("checks", "monitors", "tallies"):
        world.sweep(sweep)
    world.sql(
        'INSERT INTO check_uptime SELECT key, "check", target, tallies, tallies FROM check_targets'
    )
    world.runtime.run(partial(workers.beat, queues=["jobs"]))
    world.runtime.run(lambda work: save_plan(work, world.runtime.keyring, 1, b"a plan"))
    world.sql("INSERT INTO restore_drills VALUES (tocsin_now(), tocsin_now(), 0)")
    world.sql(
        "INSERT INTO acknowledged_incidents"
        " VALUES ('chat', 'a group', tocsin_now(), 'a group-2', '{a group}', tocsin_now())"
    )
    world.sql("INSERT INTO open_summaries VALUES ('a summary', 'chat')")
    world.channel(receiver, "spare", enabled=False)
    for table, column in (
        ("jobs", "worker"),
        ("sweeps", "worker"),
        ("evaluator", "worker"),
        ("workers", "host"),
    ):
        world.sql(f"UPDATE {table} SET {column} = 'worker-1'")
    return hook.path
