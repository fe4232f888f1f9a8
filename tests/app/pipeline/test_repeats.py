"""Prometheus's resends add no rows while they change nothing, and still do all their work."""

import json

import pytest

from app.store.tables import metadata
from tests.support.actions import shell
from tests.support.bodies import alert, group
from tests.support.visitor import Visitor

pytestmark = pytest.mark.usefixtures("ops")


class Sender:
    def __init__(self, world, kind, names=("DiskFull",), replicas="a"):
        self.world, self.kind, self.names, self.replicas = world, kind, names, replicas
        self.hook = world.source(kind=kind)
        self.began = world.now
        self.annotations = {}

    def send(self, **labels):
        """Returns the receipts of the last post."""
        if self.kind != "prometheus":
            return self.hook.receipts(group(*self._alerts(None, **labels)))
        for replica in self.replicas:
            body = self._alerts(self.world.at("4m"), prometheus_replica=replica, **labels)
            receipts = self.hook.receipts(body)
        return receipts

    def repeat(self, minutes, *sweeps):
        for _ in range(minutes):
            self.world.advance("1m")
            self.send()
            for name in sweeps:
                self.world.sweep(name)

    def _alerts(self, ends, **labels):
        return [
            {
                **alert(name, starts=self.began, ends=ends, **labels),
                "annotations": self.annotations,
                "fingerprint": name,
            }
            for name in self.names
        ]


def row_counts(world):
    counts = ", ".join(f"(SELECT count(*) FROM {table}) AS {table}" for table in metadata.tables)
    return world.sql(f"SELECT {counts}")[0]._asdict()


def row_versions(world):
    tables = ("alerts", "inhibitors", "silenced_alerts")
    return [world.sql(f"SELECT xmin::text, ctid::text FROM {table}") for table in tables]


def outcomes(world):
    return [event["outcome"] for event in world.items("/events?source=prod")]


def test_unchanged_resends_add_no_row_and_rewrite_no_alert(world):
    world.rule()
    world.rule("shadow", mode="shadow")
    world.silence("1d", name="Silenced")
    inhibition = {"while_firing": "event.name == 'Cause'", "inhibit": "event.name == 'Effect'"}
    world.post("/inhibitions", {"name": "cause", **inhibition})
    names = ["DiskFull", "Silenced", "Cause", "Effect", "Watchdog"]
    sender = Sender(world, "prometheus", names, replicas="ab")
    first = sender.send()
    sender.repeat(1)
    counts, versions = row_counts(world), row_versions(world)

    sender.repeat(11)

    assert row_counts(world) == counts
    assert row_versions(world) == versions
    assert world.count("/events") == len(names)
    assert [one["id"] for one in sender.send()] == [one["id"] for one in first]
    [shown] = world.items("/alerts?match=name%3DDiskFull")
    assert shown["repeats"] == 27
    assert shown["last_seen_at"] == world.now.isoformat()


def test_resends_use_the_room_that_they_have_and_touch_no_index(world):
    sender = Sender(world, "prometheus", [f"Alert{number}" for number in range(200)])
    sizes = "SELECT pg_total_relation_size('sightings'), pg_total_relation_size('alerts')"
    sender.send()
    sender.repeat(2)
    before = world.sql(sizes)

    sender.repeat(12)

    assert world.sql(sizes) == before


def test_a_changing_value_is_shown_after_each_window_and_is_no_event(world):
    sender = Sender(world, "prometheus")
    for value in (91, 92, 93):
        sender.annotations = {"summary": f"The disk is {value}% full"}
        sender.send()
        world.advance("3m")

    assert world.items("/alerts")[0]["summary"] == "The disk is 93% full"
    assert outcomes(world) == ["notified"]
    assert world.sql("SELECT count(*) FROM raw_bodies") == [(1,)]


def test_a_value_that_makes_a_rule_match_is_recorded(world):
    world.job_rule(shell("true"), when="event.summary == 'full'")
    sender = Sender(world, "prometheus")
    sender.send()
    sender.annotations = {"summary": "full"}

    sender.repeat(5)

    assert outcomes(world) == ["notified", "queued"]


@pytest.mark.parametrize("kind", ["alertmanager", "grafana"])
@pytest.mark.parametrize(("name", "first"), [("DiskFull", "notified"), ("Watchdog", "recorded")])
def test_each_repeat_from_another_sender_is_an_event(world, kind, name, first):
    sender = Sender(world, kind, [name])
    sender.send()

    sender.repeat(5)

    assert outcomes(world) == [first, *["duplicate"] * 4, "recorded"]


def test_a_fix_runs_again_after_its_cooldown_which_is_recorded_once(world):
    world.job_rule(shell("true"), cooldown="18m")
    sender = Sender(world, "prometheus")
    sender.send()
    world.run_jobs()

    sender.repeat(20)

    assert outcomes(world) == ["queued", "cooldown", "queued"]
    assert world.count("/jobs") == 2


def test_a_fix_that_a_silence_held_runs_when_it_ends(world):
    world.job_rule(shell("true"))
    world.silence("12m", name="DiskFull")
    sender = Sender(world, "prometheus")
    sender.send()

    sender.repeat(12)

    assert outcomes(world) == ["silenced", "queued"]


def test_a_fix_that_waits_for_the_pause_to_end_adds_no_events_meanwhile(world):
    world.job_rule(shell("true"), cooldown="1m")
    world.post("/pause", {"for": "17m", "reason": "maintenance"})
    sender = Sender(world, "prometheus")
    sender.send()
    for _ in range(4):
        sender.repeat(5)
        world.run_jobs()

    assert "succeeded" in world.job_states()
    assert len(outcomes(world)) <= world.count("/jobs") + 1


def test_a_new_channel_and_a_new_rule_act_within_a_window(world, receiver):
    sender = Sender(world, "prometheus")
    sender.send()
    sender.repeat(6)
    world.channel(receiver, "new")
    sender.repeat(5)
    world.job_rule(shell("true"))
    sender.repeat(5)

    assert world.queued("new") == ["fired"]
    assert outcomes(world) == ["notified", "notified", "queued"]


def test_reminders_go_on_and_it_expires_only_when_the_resends_stop(world):
    world.patch("/channels/ops", {"remind_every": "10m"})
    sender = Sender(world, "prometheus")
    sender.send()

    sender.repeat(11, "expiry", "escalation")
    [shown] = world.items("/alerts")
    assert shown["expires_at"] == world.at("4m").isoformat()
    world.advance("4m")
    world.sweep("expiry")

    assert world.queued() == ["fired", "reminder", "resolved"]
    [ended] = world.items("/alerts")
    assert (ended["repeats"], ended["last_seen_at"]) == (11, world.at("-4m").isoformat())


def test_the_repeats_of_a_resolve_add_nothing(world):
    sender = Sender(world, "prometheus")
    sender.send()
    world.advance("1m")
    resolved = alert(starts=sender.began, ends=world.now, prometheus_replica="a")
    for _ in range(15):
        sender.hook.receipts([resolved])
        world.advance("1m")

    assert outcomes(world) == ["notified", "notified"]


def test_a_watchdog_keeps_its_one_event_past_retention(world):
    sender = Sender(world, "prometheus", ["Watchdog"])
    sender.send()
    world.advance("400d")
    [receipt] = sender.send()

    world.sweep("retention")

    assert world.get(f"/events/{receipt['id']}")["name"] == "Watchdog"


def test_a_rule_that_errors_on_resends_is_reported_until_it_is_mended(world):
    sender = Sender(world, "prometheus", [f"Alert{number}" for number in range(5)])
    world.rule(when="int(event.labels.count) > 3", sources=["prod"])
    sender.send()
    sender.repeat(16)

    world.evaluate("rule-erroring")
    assert world.evaluate("rule-erroring", "1m") == ["route"]
    assert len(outcomes(world)) == 5

    world.patch("/rules/route", {"when": "has(event.labels.count)"})
    sender.repeat(5)
    world.evaluate("rule-erroring")
    assert world.evaluate("rule-erroring", "1m") == []


def test_alerts_that_share_a_cooldown_take_turns(world):
    world.job_rule(shell("true"), when="true", cooldown="390s")
    sender = Sender(world, "prometheus", ["First", "Second", "Third"])
    sender.send()

    for _ in range(4):
        world.run_jobs()
        sender.repeat(6)
        world.advance("30s")
        world.sweep("review")

    names = {one["id"]: one["name"] for one in world.items("/alerts")}
    fixed = [names[row.alert_id] for row in world.sql("SELECT alert_id FROM jobs ORDER BY id")]
    assert fixed == ["First", "Second", "Third", "First", "Second"]


def test_a_rule_test_takes_the_same_turns(tmp_path, offline):
    def firing(at, host):
        return {"at": at, "event": {"source": "prod", "name": "Down", "host": host}}

    config = {
        "sources": [{"name": "prod", "kind": "prometheus"}],
        "rules": [{"name": "fix", "when": "true", "action": shell("true"), "cooldown": "10m"}],
        "tests": [
            {
                "name": "turns",
                "timeline": [
                    firing("0s", "a"),
                    firing("1m", "b"),
                    firing("6m", "a"),
                    {"at": "10m", "close": {"source": "prod", "name": "Down", "host": "b"}},
                    # Host b has had its turn, so a still waits for one.
                    {"at": "20m", "expect": {"jobs": ["fix"]}},
                ],
            }
        ],
    }
    path = tmp_path / "tocsin.yaml"
    path.write_text(json.dumps(config))

    assert "passed" in offline("config", "test", str(path))


def test_why_and_the_page_show_the_latest_resend_and_the_next_decision(world, cli):
    admin = Visitor(world).signed_in_as("admin")
    world.job_rule(shell("true"), cooldown="1h")
    sender = Sender(world, "prometheus")
    alert_id = sender.send()[0]["id"]
    world.run_jobs()
    assert "not listed" not in cli("why", str(alert_id))

    sender.repeat(20)

    for shown in (cli("why", str(alert_id)), admin.text(f"/alerts/{alert_id}")):
        assert "latest of 20 repeats; those that changed nothing are not listed" in shown
        assert "what was held back will be decided again" in shown
