from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from app.backtest.backtest import run_backtest
from tests.support.actions import shell
from tests.support.bodies import alert, group
from tests.support.client import Hook
from tests.support.command_line import write

SWEEPS = ("expiry", "review", "escalation", "windows", "jobs")


def backtest(world, config, since="7d", prune=False):
    period = world.at(since) - world.now
    *_, last = run_backtest(world.runtime.database, config, period, prune=prune)
    return last["report"]


def notify(name, when, channel, **more):
    return {"name": name, "when": when, "action": {"kind": "notify", "channels": [channel]}, **more}


def webhook(name, **more):
    return {"name": name, "kind": "webhook", "url_ref": "TOCSIN_SECRET_UNSET", **more}


def rich_config():
    return {
        "sources": [
            {"name": "am", "kind": "alertmanager", "dedup_window": "3m"},
            {"name": "prom", "kind": "prometheus"},
            {"name": "prod", "kind": "generic", "resolve_after": "9m"},
        ],
        "channels": [
            webhook("pager", min_severity="critical", remind_every="7m"),
            webhook("db", min_severity=None),
            webhook("chat", when="event.host != 'c'", group_by=["name"]),
        ],
        "rules": [
            notify("db", "event.host == 'a'", "db", cooldown="4m", daily_cap=4),
            {"name": "fix", "when": "event.name == 'B'", "action": shell("true"), "cooldown": "3m"},
            {
                "name": "break",
                "when": "event.name == 'C' && event.host == 'b'",
                "action": shell("false"),
            },
            {
                "name": "ask",
                "when": "event.name == 'A' && event.host == 'c'",
                "action": shell("true", "asked"),
                "require_approval": True,
                "approval_ttl": "5m",
                "cooldown": "1m",
            },
        ],
        "inhibitions": [
            {
                "name": "a",
                "while_firing": "event.name == 'A'",
                "inhibit": "event.name == 'C'",
                "equal": ["host"],
            }
        ],
        "escalations": [
            {
                "name": "up",
                "when": "event.name == 'B'",
                "steps": [{"after": "5m", "channels": ["pager"]}],
            }
        ],
        "windows": [
            {
                "name": "w",
                "cron": "*/15 * * * *",
                "for": "3m",
                "matchers": [{"field": "host", "value": "b"}],
            }
        ],
    }


NEXT_DUE = """
    SELECT least(min(least(owed_at, escalate_at)), (SELECT min(settles_at) FROM flaps)) FROM alerts
"""


class Day:
    """Random senders and people, with the sweeps ticking as they do in production."""

    def __init__(self, world, luck):
        self.world, self.luck = world, luck
        self.paths = {source["name"]: source["hook_path"] for source in world.items("/sources")}
        self.hooks = {name: Hook(world, world.get(f"/sources/{name}")) for name in self.paths}

    def pass_time(self):
        world = self.world
        for _ in range(self.luck.randint(1, 3)):
            world.advance(f"{self.luck.randint(1, 4)}s")
            self.luck.choices([self.post, self.respond, self.silence, self.decide], [8, 1, 1, 2])[
                0
            ]()
        world.advance("1s")
        world.run_jobs()
        self.sweep_until(world.at("50s"))

    def sweep_until(self, end):
        """Only the ticks at which something is due, each a little late."""
        world = self.world
        while world.now < end:
            for name in SWEEPS:
                world.advance("1ms")
                world.sweep(name)
            due = world.sql(NEXT_DUE)[0][0] or end
            world.set_clock(min(max(due, world.now) + timedelta(seconds=3), end))
            world.advance("0")
        for name in SWEEPS:
            world.advance("1ms")
            world.sweep(name)

    def post(self):
        luck, source = self.luck, self.luck.choice(list(self.hooks))
        entries = []
        for _ in range(luck.randint(1, 3)):
            name, status = luck.choice("ABC"), luck.choice(["firing"] * 3 + ["resolved"])
            labels = {"host": luck.choice("abc"), "severity": luck.choice(["warning", "critical"])}
            ends = (
                self.world.at("4m" if status == "firing" else "-1ms") if source == "prom" else None
            )
            own = {"name": name, "status": status, **labels}
            entries.append(own if source == "prod" else alert(name, status, ends=ends, **labels))
        self.hooks[source].receipts(group(*entries) if source == "am" else entries)

    def respond(self):
        if firing := [
            one for one in self.world.items("/alerts?state=firing") if not one["acknowledged"]
        ]:
            verb = self.luck.choice(["acknowledge", "close"])
            self.world.post(f"/alerts/{self.luck.choice(firing)['id']}/{verb}")

    def silence(self):
        if active := self.world.items("/silences?state=active"):
            self.world.delete(f"/silences/{active[0]['id']}")
        else:
            self.world.silence("4m", name=self.luck.choice("ABC"))

    def decide(self):
        for approval in self.world.items("/approvals?state=pending"):
            verb = self.luck.choice(["approve", "reject"])
            if approval["actions"][verb]["allowed"]:
                self.world.post(f"/approvals/{approval['id']}/{verb}")


@pytest.mark.parametrize("seed", range(4))
def test_the_unchanged_configuration_reproduces_every_decision(world, seed):
    world.set_clock(world.now.replace(minute=5, second=0))
    world.post("/config/apply", {"config": rich_config()})
    day = Day(world, Random(seed))
    for _ in range(35):
        day.pass_time()
    before = world.dump()

    report = backtest(world, rich_config())

    assert report["reproduced"] == report["events"] > 60
    pages = Counter(
        row["channel"] for row in world.items("/deliveries") if row["kind"] in ("fired", "reminder")
    )
    assert {row["channel"]: row["after"] for row in report["by_channel"]} == pages
    assert report["jobs"]["after"] == world.count("/jobs") > 0
    assert report["examples"] == [] and world.dump() == before
    later_half = backtest(world, rich_config(), "15m")
    assert 0 < later_half["reproduced"] == later_half["events"] < report["events"]


def blips(world, hook, count):
    """An alert for a minute in every five."""
    for number in range(count):
        hook.fire(host=f"web-{number}")
        world.advance("1m")
        hook.resolve(host=f"web-{number}")
        world.advance("4m")


def test_a_changed_cooldown_shows_exactly_the_expected_difference(world, hook):
    rules = [
        notify("route", "true", "db"),
        {"name": "fix", "when": "true", "action": shell("true")},
    ]
    world.post(
        "/config/apply",
        {"config": {"channels": [webhook("db", min_severity=None)], "rules": rules}},
    )
    for number in range(6):
        hook.fire(host=f"web-{number}")
        world.run_jobs()
        world.advance("1m")
        hook.resolve(host=f"web-{number}")
        world.advance("4m")

    report = backtest(
        world, {"rules": [{**rules[0], "cooldown": "12m"}, {**rules[1], "cooldown": "1m"}]}
    )

    assert report["pages"] == {"before": 6, "after": 2, "gained": 0, "lost": 4, "delayed": 0}
    assert report["jobs"] == {"before": 3, "after": 6, "gained": 3, "lost": 0, "delayed": 0}
    assert [(row["rule"], row["gained"], row["lost"]) for row in report["by_rule"]] == [
        ("fix", 3, 0),
        ("route", 0, 4),
    ]
    hosts = {
        change: [e["host"][-1] for e in report["examples"] if e["change"] == change]
        for change in ("lost", "gained")
    }
    assert hosts == {"lost": ["1", "2", "4"], "gained": ["1", "3", "5"]}


def test_a_page_that_would_only_have_waited_is_delayed_and_not_lost(world, hook):
    rule = notify("route", "true", "db")
    world.post(
        "/config/apply",
        {"config": {"channels": [webhook("db", min_severity=None)], "rules": [rule]}},
    )
    for name in "AB":
        hook.fire(name)
        world.advance("1m")
    world.advance("1h")

    pages = backtest(world, {"rules": [{**rule, "cooldown": "10m"}]})["pages"]
    assert pages == {"before": 2, "after": 2, "gained": 0, "lost": 0, "delayed": 1}


def test_past_silences_hold_and_a_proposed_window_is_applied_backwards(world, hook):
    world.set_clock(world.now.replace(minute=0, second=0))
    world.silence("3m", name="DiskFull")
    blips(world, hook, 4)
    window = {
        "name": "w",
        "cron": "9 * * * *",
        "for": "3m",
        "matchers": [{"field": "name", "value": "DiskFull"}],
    }

    report = backtest(world, {"channels": [webhook("new")], "windows": [window]})
    assert [example["host"] for example in report["examples"]] == ["web-1", "web-3"]


def test_an_alert_from_before_the_period_is_not_counted_again(world, ops):
    hook = world.source(kind="alertmanager")
    hook.send(group(alert()))
    world.advance("9d")
    hook.send(group(alert()))

    report = backtest(world, {}, "1d")
    assert (report["events"], report["reproduced"], report["pages"]["before"]) == (1, 1, 0)


def test_the_command_and_the_api_report_the_same(cli, world, hook):
    blips(world, hook, 2)
    write("new.yaml", "channels: [{name: new, kind: slack, url_ref: TOCSIN_SECRET_NEW}]")

    assert "Pages: 0 -> 2 (2 gained)" in cli("backtest new.yaml --since 1h --exit-code", code=7)
    config = {"channels": [webhook("new")]}
    answer = world.post("/config/backtest", {"config": config, "since": "1h"})
    assert answer["by_channel"] == [{"channel": "new", **answer["pages"]}]
    write("new.yaml", "channels:\n- {name: new, kind: slack}")
    assert "new.yaml:2: channel new: token_ref" in cli("backtest new.yaml", code=1)


def test_shadow_mode_reports_the_same_going_forward(cli, world, hook, ops):
    world.rule(mode="shadow", cooldown="12m")
    blips(world, hook, 6)

    report = cli.json("rules shadow route")
    assert report["outcomes"] == {"notified": 2, "cooldown": 4}
    assert "would send to ops" in cli("rules shadow route --since 16m")


def test_quiet_flaps_are_no_pages_and_are_reproduced(world):
    chat = {"name": "chat", "kind": "slack", "url_ref": "TOCSIN_SECRET_UNSET"}
    config = {"channels": [chat, webhook("program")]}
    world.post("/config/apply", {"config": config})
    hook = world.source()
    for verb in (None, None, None, "acknowledge", None, "unacknowledge", None):
        alert_id = hook.fire()["alert_id"]
        world.advance("1m")
        hook.resolve()
        world.advance("1m")
        if verb:
            world.post(f"/alerts/{alert_id}/{verb}")
    world.advance("9m")
    world.sweep("review")

    report = backtest(world, config)

    assert report["reproduced"] == report["events"] == 17
    assert {row["channel"]: row["after"] for row in report["by_channel"]} == {
        "chat": 3,
        "program": 7,
    }


def test_a_cooldown_per_value_gains_pages_and_names_their_subject(world):
    rule = notify("route", "true", "ops", cooldown="1h")
    config = {"channels": [webhook("ops", min_severity=None)], "rules": [rule]}
    world.post("/config/apply", {"config": config})
    hook = world.source()
    for pod, namespace in enumerate(["shop", "mail", "mail"]):
        hook.fire(instance=str(pod), labels={"namespace": namespace, "pod": f"pod-{pod}"})

    report = backtest(world, {**config, "rules": [{**rule, "cooldown_by": ["labels.namespace"]}]})

    assert [(one["change"], one["subject"]) for one in report["examples"]] == [
        ("gained", "mail/pod-1")
    ]
