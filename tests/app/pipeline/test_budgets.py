"""Batches that meet at a guardrail's budget."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.domain.events.model import FIRING, Event
from app.pipeline.budgets import StoredBudgets
from app.pipeline.service import raise_events

pytestmark = pytest.mark.usefixtures("ops")


def decide_elsewhere(world, name):
    event = Event(source="prod", kind="generic", name=name, status=FIRING, severity="warning")
    world.another_runtime().run(lambda work: raise_events(work, [event]))


@pytest.mark.parametrize("guardrail", [{"cooldown": "1h"}, {"daily_cap": 1}])
@pytest.mark.parametrize("step", ["read", "claim"])
def test_a_budget_that_a_rival_spends_meanwhile_is_not_spent_again(
    world, hook, monkeypatch, guardrail, step
):
    world.rule(when="event.source == 'prod'", **guardrail)
    original = getattr(StoredBudgets, step)

    def after_a_rival(*arguments):
        monkeypatch.setattr(StoredBudgets, step, original)
        decide_elsewhere(world, "Rival")
        return original(*arguments)

    monkeypatch.setattr(StoredBudgets, step, after_a_rival)
    hook.fire("Ours")

    recorded = [(event["name"], event["outcome"]) for event in world.items("/events?source=prod")]
    refusal = "cooldown" if "cooldown" in guardrail else "capped"
    # In the order of event ids too, which a backtest relies on.
    assert recorded == [("Rival", "notified"), ("Ours", refusal)]


def test_a_batch_that_a_cooldown_holds_back_waits_for_no_one(world, hook):
    world.rule(name="route", cooldown="1h")
    hook.fire("First")

    def fire_while_holding_the_budget(work):
        work.advisory_lock("route")
        return hook.fire("Second")

    assert world.another_runtime().run(fire_while_holding_the_budget)["outcome"] == "cooldown"


def test_large_batches_side_by_side_spend_exactly_the_cap(world, hook):
    world.rule(when="event.source == 'prod'", daily_cap=333)
    bodies = [[{"name": f"A{batch}-{n}"} for n in range(60)] for batch in range(12)]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(hook.receipts, bodies))

    outcomes = [event["outcome"] for event in world.items("/events?source=prod")]
    assert outcomes == ["notified"] * 333 + ["capped"] * 387
