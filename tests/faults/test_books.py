"""The checker must be able to fail. Each trigger here makes Tocsin break one promise."""

import json

import pytest

from tests.faults.books import broken_promises
from tests.faults.scenario import BATCH, Scenario
from tests.faults.witness import Witness

ALERTS = 200

SABOTAGE = {
    "not on record": ("INSERT ON events", "NEW.reason LIKE 'resolved%%'", "RETURN NULL"),
    "lost": ("INSERT ON deliveries", "NEW.alert_id = 7", "RETURN NULL"),
    "given up while firing": (
        "INSERT ON deliveries",
        "NEW.channel = 'brief'",
        "NEW.state := 'abandoned'; NEW.finished_at := NEW.created_at; NEW.turn := NULL",
    ),
    "out of order": (
        "INSERT ON deliveries",
        "NEW.kind = 'fired' AND NEW.channel = 'all'",
        "NEW.key := NEW.id; NEW.not_before := NEW.not_before + interval '1 minute'",
    ),
    "held past its bound": (
        "INSERT ON deliveries",
        "NEW.held_until IS NOT NULL",
        "NEW.held_until := NEW.held_until + interval '30 seconds'",
    ),
    "paged while held": (
        "UPDATE ON deliveries",
        "NEW.held_until IS NOT NULL AND NEW.state = 'delivered'",
        "NEW.last_attempt_at := NEW.held_until - interval '1 second'",
    ),
    "repeated under another id": (
        "UPDATE ON deliveries",
        "NEW.id = 1 AND NEW.state = 'delivered'",
        "OLD.id := 999999; INSERT INTO deliveries SELECT OLD.*",
    ),
    "ran twice": (
        "UPDATE ON jobs",
        "NEW.state = 'succeeded' AND NEW.started_at < NEW.created_at + interval '5 seconds'",
        # Its first start is forgotten too, or the rule's cap would refuse the second.
        "NEW.state := 'queued'; NEW.finished_at := NULL; DELETE FROM rule_fires",
    ),
    "ran without approval": ("INSERT ON approvals", "true", "NEW.state := 'approved'"),
    "over its cap": ("INSERT ON rule_fires", "true", "RETURN NULL"),
}


def play(world, receiver, folder):
    witness = Witness(receiver)
    scenario = Scenario(world, receiver, folder, ALERTS)
    for _ in range(ALERTS // BATCH):
        body, *numbers = scenario.next_post()
        _, answer = world.send("POST", scenario.hook_path, json.dumps(body), {})
        scenario.note_accepted(answer, *numbers)
    scenario.decide_approvals()
    world.sweep("jobs")
    world.run_jobs()
    for _ in range(3):
        world.deliver()
        world.advance("1m")
    return broken_promises(scenario, witness, world.sql, last_delivery=0)


def test_the_books_balance_when_nothing_is_broken(world, receiver, tmp_path):
    assert play(world, receiver, tmp_path) == {}


@pytest.mark.parametrize("promise", SABOTAGE)
def test_the_checker_names_the_promise_that_was_broken(world, receiver, tmp_path, promise):
    before, condition, deed = SABOTAGE[promise]
    world.sql(f"""
        CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN {deed}; RETURN NEW; END $$;
        CREATE TRIGGER sabotage BEFORE {before} FOR EACH ROW WHEN ({condition})
        EXECUTE FUNCTION sabotage();
    """)

    assert list(play(world, receiver, tmp_path)) == [promise]
