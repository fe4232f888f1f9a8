import pytest

from tests.support.bodies import alert, group

pytestmark = pytest.mark.usefixtures("ops")


def fire_many(hook, prefix, count):
    return hook.outcomes([{"name": f"{prefix}{n}"} for n in range(count)])


def test_a_cooldown_is_per_rule_and_says_when_it_ends(world, hook):
    world.rule(cooldown="6h")
    hook.fire("A")
    eligible = world.at("6h")
    world.advance("1h")

    held = hook.fire("B")

    assert held["outcome"] == "cooldown"
    assert held["reason"] == f"cooldown 6h, next eligible {eligible:%H:%M}"
    world.advance("5h")
    assert hook.fire("C")["outcome"] == "notified"


def test_a_duplicate_resets_no_cooldown(world, hook):
    world.rule(cooldown="5m")
    hook.fire("A")
    world.advance("4m")
    assert hook.fire("A")["outcome"] == "duplicate"
    world.advance("1m")

    assert hook.fire("B")["outcome"] == "notified"


def test_a_silenced_event_spends_no_budget(world, hook):
    world.rule(daily_cap=2)
    world.silence(host="muted")

    assert hook.outcomes([{"name": f"M{n}", "host": "muted"} for n in range(5)]) == ["silenced"] * 5
    assert fire_many(hook, "A", 3) == ["notified", "notified", "capped"]


def test_a_repeat_that_sends_nothing_spends_no_budget(world):
    world.rule(daily_cap=2)
    hook = world.source(kind="alertmanager")
    for _ in range(3):
        hook.send(group(alert("A")))
        world.advance("4h")

    assert hook.send(group(alert("B")))["outcome"] == "notified"


def test_a_guardrail_withholds_only_its_own_rules_action(world, hook, pager):
    world.rule(cooldown="1h")
    hook.fire("A", severity="critical")

    assert hook.fire("B", severity="critical")["outcome"] == "cooldown"
    assert (world.queued("ops"), world.queued("pager")) == (["fired"], ["fired"] * 2)


def test_a_cap_throttles_stays_armed_and_pages_once_a_window(world, hook, pager):
    world.rule("restart", daily_cap=5)

    assert fire_many(hook, "A", 3) == ["notified"] * 3
    world.advance("12h")
    world.restart()
    assert fire_many(hook, "B", 4) == ["notified"] * 2 + ["capped"] * 2
    reason = "daily cap 5 reached; rule restart throttled but still armed"
    assert hook.fire("C")["reason"] == reason
    world.deliver()
    [page] = world.items("/alerts?source=guardrail")
    assert (page["severity"], page["summary"], page["told"]) == ("critical", reason, ["pager"])

    # The window rolls: the first three fires leave it, and the next two do not.
    world.advance("12h")
    assert fire_many(hook, "D", 4) == ["notified"] * 3 + ["capped"]
    assert world.count("/alerts?source=guardrail") == 1

    world.advance("12h")
    assert fire_many(hook, "E", 3) == ["notified"] * 2 + ["capped"]
    world.sweep("expiry")
    assert [page["state"] for page in world.items("/alerts?source=guardrail")] == [
        "resolved",
        "firing",
    ]


def test_an_unguarded_rule_can_route_the_cap_page(world, hook, receiver):
    world.channel(receiver, "admins", min_severity=None)
    world.rule(daily_cap=1)
    world.rule("caps", sources=["guardrail"], channels=["admins"])

    fire_many(hook, "A", 3)

    assert world.queued("admins") == world.queued("ops") == ["fired"]


def test_editing_or_recreating_a_rule_hands_it_no_fresh_budget(world, hook):
    world.rule(daily_cap=2)
    fire_many(hook, "A", 2)

    world.delete("/rules/route")
    world.rule(daily_cap=3)

    assert fire_many(hook, "B", 2) == ["notified", "capped"]


def test_what_was_withheld_is_decided_again_oldest_first(world, hook):
    world.rule(cooldown="10m")
    fire_many(hook, "A", 4)
    hook.resolve("A2")
    events = world.count("/events")

    for _ in range(3):
        world.sweep("review")
        world.advance("10m")
    world.sweep("review")

    reviewed = world.items("/events")[events:]
    assert [(e["name"], e["cause"], e["outcome"]) for e in reviewed] == [
        ("A1", "reviewed", "notified"),
        ("A3", "reviewed", "notified"),
    ]


def test_raising_a_cap_releases_what_it_held(world, hook):
    world.rule(daily_cap=1)
    fire_many(hook, "A", 3)

    world.patch("/rules/route", {"daily_cap": 2})
    world.sweep("review")

    assert world.queued() == ["fired"] * 2


def test_pruning_keeps_every_fire_that_a_guardrail_needs(world, hook):
    world.restart(keep_events="1h")
    world.rule(cooldown="30d")
    hook.fire("A")
    world.advance("29d")
    world.sweep("retention")
    assert hook.fire("B")["outcome"] == "cooldown"

    world.advance("2d")
    world.sweep("retention")
    assert world.sql("SELECT account FROM rule_fires") == []
    assert hook.fire("C")["outcome"] == "notified"


def test_a_cooldown_never_withholds_a_higher_severity_than_started_it(world, hook):
    world.rule(sources=["prod"], cooldown="1h")
    severities = ["info", "info", "warning", "info", "warning", "critical", "critical", "warning"]

    events = [hook.fire(host=f"web-{n}", severity=one) for n, one in enumerate(severities)]

    hosts = [event["host"] for event in events if event["outcome"] == "notified"]
    assert hosts == ["web-0", "web-2", "web-5"]


def test_a_critical_starts_the_cooldown_for_every_severity(world, hook):
    world.rule(cooldown="1h")
    batch = [{"name": one, "severity": one} for one in ("critical", "warning", "info")]

    assert hook.outcomes(batch) == ["notified", "cooldown", "cooldown"]


def test_a_cooldown_lets_an_announced_alert_rise_once(world, hook):
    world.rule(cooldown="1h")
    hook.fire(host="web-1", severity="warning")
    assert hook.fire(host="web-2", severity="critical")["outcome"] == "notified"

    outcomes = []
    for severity in ("critical", "warning", "critical"):
        world.advance("6m")
        outcomes.append(hook.fire(host="web-1", severity=severity)["outcome"])

    assert outcomes == ["notified", "cooldown", "cooldown"]


def test_a_job_rules_cooldown_holds_whatever_the_severity(world, hook):
    world.job_rule({"kind": "shell", "argv": ["true"]})
    hook.fire("A", severity="info")

    assert hook.fire("B", severity="critical")["outcome"] == "cooldown"
