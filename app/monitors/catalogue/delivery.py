"""Monitors of the outbox and its channels."""

from datetime import datetime

from sqlalchemy import exists, func, or_, select

from app.alerts.tables import alerts
from app.events.severity import CRITICAL
from app.monitors.catalogue.machinery import SETTLING
from app.monitors.facts import Stored, in_words
from app.monitors.model import Monitor, Observation, Reading
from app.outbox.model import DeliveryState
from app.outbox.service import IS_PENDING
from app.outbox.tables import channel_health, channel_paces, deliveries
from app.sources.model import MONITOR_SOURCE

CHANNEL_FAILING = "channel-failing"
LONGEST_BACKLOG_SECONDS = 60


def delivery_trouble(facts: Stored) -> str | None:
    """Why a critical alert might reach no one just now."""
    if backlog(facts).observations[0].value > LONGEST_BACKLOG_SECONDS:
        return "the outbox is backed up"
    down = select(channel_health.c.channel).where(channel_health.c.failures > 0)
    paged = [name for name, one in facts.config.enabled_channels.items() if one.hears(CRITICAL)]
    if paged and set(facts.work.execute(down).scalars()).issuperset(paged):
        return "every channel that hears critical alerts is down"
    return None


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
        is_about_channel=True,
    ),
]
