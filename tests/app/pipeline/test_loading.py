"""The pipeline loads all that `decide` needs beforehand, and no more."""

import pytest

from app.domain.rules.ruleset import RuleSet
from app.pipeline import service
from app.pipeline.budgets import StoredBudgets
from tests.app.decide.purity import calls_to_the_outside

pytestmark = pytest.mark.usefixtures("ops")

SHELL = {"kind": "shell", "argv": ["true"]}


def count_calls(monkeypatch, owner, name):
    original, calls = getattr(owner, name), []

    def counted(*arguments, **more):
        calls.append(arguments)
        return original(*arguments, **more)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_jobs_and_a_cap_are_decided_without_the_database_and_waste_no_ids(world, hook, monkeypatch):
    world.job_rule(SHELL, name="one", cooldown="1s", daily_cap=1)
    world.job_rule(SHELL, name="two", cooldown="1s", daily_cap=2)
    decide, watched = service.decide, []

    def watched_decide(*arguments):
        with calls_to_the_outside() as calls:
            watched.append(calls)
            return decide(*arguments)

    monkeypatch.setattr(service, "decide", watched_decide)
    for name in "ABC":
        hook.fire(name)
        world.advance("1m")

    assert watched and set().union(*watched) == set()
    assert [id for (id,) in world.sql("SELECT id FROM jobs ORDER BY id")] == [1, 2, 3]
    # Three alerts, and one about each rule's cap.
    assert [id for (id,) in world.sql("SELECT id FROM events ORDER BY id")] == [1, 2, 3, 4, 5]


def test_rules_run_once_for_an_event_that_opens_a_job_and_never_for_a_duplicate(
    world, hook, monkeypatch
):
    world.job_rule(SHELL)
    evaluations = count_calls(monkeypatch, RuleSet, "matching")

    assert [hook.fire()["outcome"], hook.fire()["outcome"]] == ["queued", "duplicate"]
    assert len([event for _, event in evaluations if event.source == "prod"]) == 1


def test_budgets_are_read_only_if_a_guarded_rule_matches(world, hook, monkeypatch):
    world.rule(when="event.name == 'Guarded'", cooldown="1h")
    queries = count_calls(monkeypatch, StoredBudgets, "_query")

    hook.fire("Other")
    assert queries == []
    hook.fire("Guarded")
    assert queries
