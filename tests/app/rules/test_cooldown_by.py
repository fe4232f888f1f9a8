import pytest

from tests.support.actions import shell

pytestmark = pytest.mark.usefixtures("ops")

BY_NAMESPACE = {"cooldown": "1h", "cooldown_by": ["labels.namespace"]}


def crash(hook, pod, namespace):
    return hook.fire("Crash", host=pod, labels={"namespace": namespace} if namespace else {})


def test_each_value_has_its_own_cooldown_and_all_share_the_cap(world, hook):
    world.rule(**BY_NAMESPACE, daily_cap=3)
    namespaces = ["shop", "shop", "a,b", None, None, "mail"]

    events = [crash(hook, f"pod-{n}", namespace) for n, namespace in enumerate(namespaces)]

    outcomes = [event["outcome"] for event in events]
    assert outcomes == ["notified", "cooldown", "notified", "notified", "cooldown", "capped"]
    eligible = f"next eligible {world.at('1h'):%H:%M}"
    assert events[1]["reason"] == f"cooldown 1h for namespace=shop, {eligible}"
    assert events[4]["reason"] == f"cooldown 1h for namespace=(none), {eligible}"


def test_the_start_gate_keeps_the_cooldown_of_each_value(world, hook):
    world.job_rule(shell("true"), **BY_NAMESPACE)
    crash(hook, "pod-1", "shop")
    crash(hook, "pod-2", "mail")
    world.advance("1h")
    crash(hook, "pod-3", "shop")

    world.run_jobs()

    assert world.job_states() == ["succeeded", "succeeded", "queued"]
    assert "cooldown 1h for namespace=shop" in world.job(3)["waiting_reason"]


def test_a_value_takes_little_room_and_is_forgotten_after_its_cooldown(world, hook):
    world.rule(cooldown="2d", cooldown_by=["summary"])
    hook.outcomes([{"name": f"A{n}", "summary": f"{n} {'x' * 4000}"} for n in range(20)])
    assert world.sql("SELECT max(length(account)) FROM rule_fires")[0][0] < 100

    world.advance("47h")
    world.sweep("retention")
    assert hook.fire("B", summary=f"0 {'x' * 4000}")["outcome"] == "cooldown"
    world.advance("2h")
    world.sweep("retention")
    assert world.sql("SELECT DISTINCT account FROM rule_fires") == [("route",)]


def test_it_needs_a_cooldown_a_real_field_and_for_a_job_a_cap(world):
    refusals = [
        world.rule(cooldown_by=["host"], expect=422),
        world.rule(cooldown="1h", cooldown_by=["namespace"], expect=422),
        world.job_rule(shell("true"), **BY_NAMESPACE, daily_cap=None, expect=422),
    ]
    for refusal, remedy in zip(
        refusals, ("Set a cooldown", "labels.namespace", "Set a daily cap"), strict=True
    ):
        assert remedy in str(refusal)
