"""Monitors of Tocsin's own machinery: workers, sweeps and the outbox."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import exists, func, or_, select

from app.alerts.tables import alerts
from app.db import AnyRow
from app.events.severity import CRITICAL
from app.monitors.facts import Stored, in_words
from app.monitors.hysteresis import CHANNEL_FAILING
from app.monitors.model import Monitor, Observation, Reading
from app.monitors.workers import known_workers
from app.outbox.model import DeliveryState
from app.outbox.service import IS_PENDING
from app.outbox.tables import channel_health, channel_paces, deliveries
from app.sources.model import MONITOR_SOURCE
from app.sweeps.tables import sweeps

# After a stop of the whole installation, everything looks late until it has had a turn.
SETTLING = timedelta(minutes=1)


def silent_workers(facts: Stored) -> Reading:
    observations = []
    for worker in known_workers(facts.work):
        name, silence = f"{worker.host}:{worker.process}", facts.seconds_since(worker.seen_at)
        queues = ", ".join(worker.queues)
        summary = f"The worker {name} ({queues}) has been silent for {in_words(silence)}."
        observations.append(Observation(name, silence, summary))
    return Reading(observations)


def scheduled_sweeps(facts: Stored) -> Sequence[AnyRow]:
    """The evaluator's row stays behind when it is turned off."""
    is_evaluating = bool(facts.work.runtime.settings.evaluate_interval)
    query = select(sweeps) if is_evaluating else select(sweeps).where(sweeps.c.name != "monitors")
    return facts.work.execute(query).all()


def late_sweeps(facts: Stored) -> Reading:
    observations = []
    for sweep in scheduled_sweeps(facts):
        lateness = max(facts.seconds_since(sweep.finished_at + sweep.interval), 0)
        summary = f"The {sweep.name} sweep is {in_words(lateness)} late in finishing a pass."
        observations.append(Observation(sweep.name, lateness, summary))
    return Reading(observations)


def backlog(facts: Stored) -> Reading:
    """Messages that wait for a worker. Those that wait for a receiver are channel-failing's."""
    is_failing = exists().where(
        channel_health.c.channel == deliveries.c.channel, channel_health.c.last_error.is_not(None)
    )
    is_rate_limited = exists().where(
        channel_paces.c.channel == deliveries.c.channel,
        channel_paces.c.spent_until > facts.now - SETTLING,
    )
    earlier = deliveries.alias("earlier")
    is_behind_failure = exists().where(
        earlier.c.key == deliveries.c.key,
        earlier.c.channel == deliveries.c.channel,
        earlier.c.finished_at.is_(None),
        earlier.c.attempts > 0,
    )
    waiting = select(func.count(), func.min(deliveries.c.not_before)).where(
        deliveries.c.finished_at.is_(None),
        deliveries.c.not_before <= facts.now,
        ~is_failing,
        ~is_rate_limited,
        ~is_behind_failure,
    )
    count, oldest = facts.work.execute(waiting).one()
    wait = facts.seconds_since(oldest or facts.now)
    summary = (
        f"{count:,} messages are due, and the oldest has waited {in_words(wait)} for a worker."
    )
    return Reading([Observation("outbox", wait, summary)])


def failing_channels(facts: Stored) -> Reading:
    observations = []
    for channel in facts.config.enabled_channels:
        if failed := _oldest_failure(facts, channel):
            age = facts.seconds_since(failed[0])
            summary = f"Messages to {channel} have been failing for {in_words(age)}: {failed[1]}."
            observations.append(Observation(channel, age, summary))
    return Reading(observations)


def _oldest_failure(facts: Stored, channel: str) -> tuple[datetime, str] | None:
    last_success = select(channel_health.c.last_delivered_at).where(
        channel_health.c.channel == channel
    )
    # Failing to deliver this monitor's own alerts raises nothing further.
    is_own = exists().where(
        alerts.c.id == deliveries.c.alert_id,
        alerts.c.source == MONITOR_SOURCE,
        alerts.c.name == CHANNEL_FAILING,
    )
    failed = select(deliveries.c.queued_at, deliveries.c.last_error).where(
        deliveries.c.channel == channel,
        deliveries.c.state.in_([DeliveryState.PENDING, DeliveryState.ABANDONED]),
        deliveries.c.attempts > 0,
        or_(
            IS_PENDING,
            func.coalesce(deliveries.c.finished_at > last_success.scalar_subquery(), True),
        ),
        ~is_own,
    )
    row = facts.work.execute(failed.order_by(deliveries.c.id).limit(1)).first()
    return None if row is None else (row.queued_at, row.last_error)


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
        "A sweep is late in finishing a pass.",
        late_sweeps,
        "seconds",
        threshold=120,
        duration=SETTLING,
        severity=CRITICAL,
    ),
    Monitor(
        "outbox-backed-up",
        "Messages are due, and no worker is taking them.",
        backlog,
        "seconds",
        threshold=120,
        duration=SETTLING,
        severity=CRITICAL,
    ),
    Monitor(
        CHANNEL_FAILING,
        "A channel's messages keep failing. The other channels are told.",
        failing_channels,
        "seconds",
        threshold=300,
        duration=SETTLING,
        severity=CRITICAL,
    ),
]
