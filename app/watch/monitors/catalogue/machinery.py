"""Monitors of Tocsin's own machinery: workers, sweeps and stored configuration."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select

from app.domain.events.severity import CRITICAL
from app.domain.watches.monitor import Monitor, Observation, Reading
from app.store.rows import SweepRow
from app.store.tables.sweeps import sweeps
from app.watch.monitors.facts import DatabaseFacts, in_words
from app.watch.monitors.workers import known_workers

# After a stop of the whole installation, everything looks late until it has run once.
SETTLING = timedelta(minutes=1)


def silent_workers(facts: DatabaseFacts) -> Reading:
    observations = []
    for worker in known_workers(facts.work):
        name, silence = f"{worker.host}:{worker.process}", facts.seconds_since(worker.seen_at)
        queues = ", ".join(worker.queues)
        summary = f"The worker {name} ({queues}) has been silent for {in_words(silence)}."
        observations.append(Observation(name, silence, summary))
    return Reading(observations)


def scheduled_sweeps(facts: DatabaseFacts) -> Sequence[SweepRow]:
    """The evaluator's row stays behind when it is turned off."""
    is_evaluating = bool(facts.work.runtime.settings.evaluate_interval)
    query = select(sweeps) if is_evaluating else select(sweeps).where(sweeps.c.name != "monitors")
    return facts.work.execute(query).all()


def late_sweeps(facts: DatabaseFacts) -> Reading:
    observations = []
    for sweep in scheduled_sweeps(facts):
        lateness = max(facts.seconds_since(sweep.finished_at + sweep.interval), 0)
        observations.append(Observation(sweep.name, lateness, describe_late(sweep, lateness)))
    return Reading(observations)


def describe_late(sweep: SweepRow, seconds: float) -> str:
    late = f"The {sweep.name} sweep is {in_words(seconds)} late."
    return f"{late} {sweep.problem}" if sweep.problem else late


def unreadable_config(facts: DatabaseFacts) -> Reading:
    items = facts.config.unreadable.values()
    return Reading([Observation(f"{one.kind} {one.name}", 1, one.sentence) for one in items])


MONITORS = [
    Monitor(
        "worker-stopped",
        "A worker's heartbeat stopped, and it did not shut down cleanly.",
        silent_workers,
        "seconds",
        threshold=60,
        duration=SETTLING,
    ),
    Monitor(
        "sweep-stalled",
        "A sweep is late.",
        late_sweeps,
        "seconds",
        threshold=120,
        duration=SETTLING,
        severity=CRITICAL,
    ),
    Monitor(
        "config-unreadable",
        "A stored item of configuration no longer validates, as after a rollback.",
        unreadable_config,
        "items",
        threshold=1,
        severity=CRITICAL,
    ),
]
