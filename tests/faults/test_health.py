"""The rule about health must be able to fail. Each trigger here breaks Tocsin unnoticed."""

from contextlib import suppress

import pytest

from app.base.errors import Unavailable
from app.watch.monitors import workers
from tests.faults.health import HealthObserver, false_health
from tests.faults.witness import HEARTBEAT_PATH, Witness

REFUSE = "RAISE disk_full"
NO_INTAKE = ("INSERT ON events FOR EACH ROW", REFUSE)
# It is recorded as sent, and never leaves.
NO_DELIVERY = (
    "INSERT ON deliveries FOR EACH ROW",
    "NEW.state := 'delivered'; NEW.finished_at := tocsin_now(); RETURN NEW",
)
# Readiness and the heartbeat run into this one too.
NO_WRITES = ("INSERT ON events FOR EACH STATEMENT", REFUSE)


def observe(world, receiver, sabotage, seconds):
    witness = Witness(receiver)
    world.restart(heartbeat_url=receiver.url + HEARTBEAT_PATH)
    world.channel(receiver)
    observer = HealthObserver(
        lambda *request: world.send(*request, {})[0],
        world.source(kind="alertmanager").path,
        witness,
        lambda: world.now.timestamp(),
    )

    def live_through(seconds):
        for _ in range(seconds // 20):
            world.advance("20s")
            world.runtime.run(lambda work: workers.beat(work, ["deliveries"]))
            world.deliver()
            with suppress(Unavailable):
                world.sweep("proof-of-life")
            observer.look()

    live_through(40)
    when, deed = sabotage
    world.sql(f"""
        CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {deed}; END $$;
        CREATE TRIGGER sabotage BEFORE {when} EXECUTE FUNCTION sabotage();
    """)
    live_through(seconds)
    world.sql("DROP FUNCTION sabotage CASCADE")
    observer.look()
    live_through(40)
    assert observer.record.ready and observer.record.heartbeats
    return observer.record


def test_an_outage_that_health_reports_breaks_no_promise(world, receiver):
    record = observe(world, receiver, NO_WRITES, 200)

    assert record.longest_gap(record.taken) == 200
    assert false_health(record) == {}


def test_a_short_outage_may_go_unreported(world, receiver):
    assert false_health(observe(world, receiver, NO_INTAKE, 80)) == {}


@pytest.mark.parametrize(
    ("sabotage", "promises"),
    [
        (NO_DELIVERY, ["heartbeat while delivering nothing"]),
        (
            NO_INTAKE,
            [
                "ready while taking no alerts",
                "heartbeat while taking no alerts",
                "heartbeat while delivering nothing",
            ],
        ),
    ],
)
def test_the_checker_names_the_health_that_was_false(world, receiver, sabotage, promises):
    assert list(false_health(observe(world, receiver, sabotage, 200))) == promises
