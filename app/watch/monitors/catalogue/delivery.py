"""Monitors of the outbox and its channels."""

from datetime import datetime

from sqlalchemy import and_, exists, func, or_, select

from app.delivery.outbox.health import Health
from app.delivery.transports import sendable_channels
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS
from app.domain.events.severity import CRITICAL
from app.domain.messages.model import FIRING_KINDS, DeliveryKind, DeliveryState, Urgency
from app.domain.sources.model import MONITOR_SOURCE
from app.domain.watches.monitor import Monitor, Observation, Reading
from app.store.alert_queries import is_silenced_at
from app.store.outbox import IS_ABANDONED, IS_PENDING, IS_PENDING_FOR_PERSON, TO_A_PERSON
from app.store.tables.alerts import alerts
from app.store.tables.outbox import channel_health, channel_paces, contact_health, deliveries
from app.store.tables.watch import monitor_watches
from app.watch.monitors.catalogue.machinery import SETTLING
from app.watch.monitors.facts import DatabaseFacts, in_words

CHANNEL_FAILING = "channel-failing"
CONTACT_FAILING = "contact-failing"
CRITICAL_UNDELIVERED = "critical-undelivered"
LONGEST_BACKLOG_SECONDS = 60
LONGEST_UNDELIVERED_SECONDS = 300

# Failing to deliver these monitors' own alerts raises nothing further.
_IS_ABOUT_CHANNEL = and_(
    alerts.c.source == MONITOR_SOURCE,
    alerts.c.name.in_([CHANNEL_FAILING, CONTACT_FAILING, CRITICAL_UNDELIVERED]),
)


def delivery_trouble(facts: DatabaseFacts) -> str | None:
    """Why a critical alert might reach no one just now."""
    if backlog(facts).observations[0].value > LONGEST_BACKLOG_SECONDS:
        return "the outbox is backed up"
    for waiting in undelivered_criticals(facts).observations:
        if waiting.value >= LONGEST_UNDELIVERED_SECONDS:
            return f"a critical alert has not reached {waiting.subject} or any other channel"
    healths = (Health(**row._asdict()) for row in facts.work.execute(select(channel_health)))
    down = {health.channel for health in healths if health.is_down}
    paged = [
        name
        for name, one in facts.config.enabled_channels.items()
        if one.accepts_severity(CRITICAL)
    ]
    if paged and down.issuperset(paged):
        return "every channel that receives critical alerts is down"
    return None


def backlog(facts: DatabaseFacts) -> Reading:
    """Messages that wait for a worker. channel-failing covers those whose receiver fails."""
    is_failing = exists().where(
        channel_health.c.channel == deliveries.c.channel, channel_health.c.last_error.is_not(None)
    )
    is_rate_limited = exists().where(
        channel_paces.c.channel == deliveries.c.channel,
        channel_paces.c.spent_until > facts.now - SETTLING,
    )
    of_key = (deliveries.c.key, deliveries.c.channel)
    is_behind_failure = func.bool_or(deliveries.c.attempts > 0).over(partition_by=of_key)
    pending = (
        select(deliveries.c.not_before, is_behind_failure.label("is_behind_failure"))
        .where(
            deliveries.c.finished_at.is_(None),
            deliveries.c.channel.in_(sendable_channels(facts.config)),
            ~is_failing,
            ~is_rate_limited,
        )
        .subquery()
    )
    waiting = select(func.count(), func.min(pending.c.not_before)).where(
        pending.c.not_before <= facts.now, ~pending.c.is_behind_failure
    )
    count, oldest = facts.work.execute(waiting).one()
    wait = facts.seconds_since(oldest or facts.now)
    summary = (
        f"{count:,} messages are due, and the oldest has waited {in_words(wait)} for a worker."
    )
    return Reading([Observation("outbox", wait, summary)])


def undelivered_criticals(facts: DatabaseFacts) -> Reading:
    """For each channel, how long a firing critical has waited there without reaching any."""
    other = deliveries.alias("other")
    has_arrived = exists().where(
        other.c.alert_id == deliveries.c.alert_id,
        other.c.state.concat("") == DeliveryState.DELIVERED,
        other.c.kind.in_(FIRING_KINDS),
        # A call that no one answered has not arrived.
        func.coalesce(other.c.finished_at > other.c.unreached_at, True),
        # A message sent before the alert became critical does not count.
        or_(
            other.c.event_id >= deliveries.c.event_id,
            and_(other.c.urgency == Urgency.TOP, ~other.c.is_summarised),
        ),
    )
    needs_attention = select(alerts.c.name).where(
        alerts.c.id == deliveries.c.alert_id,
        alerts.c.ending.is_(None),
        alerts.c.severity.concat("") == CRITICAL,
        alerts.c.inhibited_by.is_(None),
        func.coalesce(alerts.c.acknowledged_at <= facts.now - ACKNOWLEDGEMENT_LASTS, True),
        ~is_silenced_at(facts.now),
        ~_IS_ABOUT_CHANNEL,
        ~has_arrived.correlate(deliveries),
    )
    name = needs_attention.scalar_subquery()
    waiting = select(
        *deliveries.c["alert_id", "queued_at", "last_error"], name.label("name")
    ).where(
        deliveries.c.urgency == Urgency.TOP,
        deliveries.c.kind == DeliveryKind.FIRED,
        # One that is still gathering its group is not late.
        or_(
            deliveries.c.attempts > 0,
            deliveries.c.not_before <= facts.now,
            deliveries.c.unreached_at.is_not(None),
        ),
        name.is_not(None),
    )
    for_people = {
        one.channel for person in facts.config.roster.people.values() for one in person.contacts
    }
    observations = []
    for channel, settings in facts.config.channels.items():
        is_unsent = IS_PENDING if settings.enabled else deliveries.c.resume_at.is_not(None)
        oldest = waiting.where(deliveries.c.channel == channel).order_by(deliveries.c.queued_at)
        sorts = [is_unsent, IS_PENDING_FOR_PERSON] if channel in for_people else [is_unsent]
        rows = [row for one in sorts for row in facts.work.execute(oldest.where(one).limit(1))]
        if row := min(rows, key=lambda row: row.queued_at, default=None):
            age = facts.seconds_since(row.queued_at)
            summary = (
                f"Alert {row.alert_id} ({row.name}) has been critical for {in_words(age)}, and no"
                f" channel has been notified. {channel}: {row.last_error or 'still queued'}."
            )
            observations.append(Observation(channel, age, summary))
    return Reading(observations)


def failing_channels(facts: DatabaseFacts) -> Reading:
    # One alert about a channel is enough.
    reported = select(monitor_watches.c.subject).where(
        monitor_watches.c.monitor == CRITICAL_UNDELIVERED, monitor_watches.c.fired_as.is_not(None)
    )
    already_reported = frozenset(facts.work.execute(reported).scalars())
    observations = []
    for channel in facts.config.enabled_channels:
        if failed := _oldest_failure(facts, channel):
            age = facts.seconds_since(failed[0])
            summary = f"Messages to {channel} have been failing for {in_words(age)}: {failed[1]}."
            observations.append(Observation(channel, age, summary))
    return Reading(observations, unknown=already_reported)


def failing_contacts(facts: DatabaseFacts) -> Reading:
    """Only while a message is stuck. An idle contact that last failed is a warning instead."""
    is_own = exists().where(alerts.c.id == deliveries.c.alert_id, _IS_ABOUT_CHANNEL)
    is_stuck = exists().where(
        IS_PENDING_FOR_PERSON,
        deliveries.c.recipient == contact_health.c.person,
        deliveries.c.channel == contact_health.c.channel,
        deliveries.c.address == contact_health.c.address,
        ~is_own,
    )
    failing = select(contact_health).where(contact_health.c.failures > 0, is_stuck)
    by_subject = {}
    for row in facts.work.execute(failing.order_by(contact_health.c.failing_since.desc())):
        subject, age = f"{row.person} on {row.channel}", facts.seconds_since(row.failing_since)
        summary = f"Messages to {subject} have been failing for {in_words(age)}: {row.last_error}."
        by_subject[subject] = Observation(subject, age, summary)
    return Reading(list(by_subject.values()))


def _oldest_failure(facts: DatabaseFacts, channel: str) -> tuple[datetime, str] | None:
    last_success = select(channel_health.c.last_delivered_at).where(
        channel_health.c.channel == channel
    )
    is_own = exists().where(alerts.c.id == deliveries.c.alert_id, _IS_ABOUT_CHANNEL)
    failed = select(*deliveries.c["id", "queued_at", "last_error"]).where(
        deliveries.c.channel == channel, deliveries.c.attempts > 0, ~TO_A_PERSON, ~is_own
    )
    is_recent = func.coalesce(deliveries.c.finished_at > last_success.scalar_subquery(), True)
    # Each sort has its own index. Adding 0 keeps the planner from walking the primary key.
    oldest = failed.order_by(deliveries.c.id + 0).limit(1)
    sorts = (IS_PENDING, and_(IS_ABANDONED, is_recent))
    row = min((row for one in sorts for row in facts.work.execute(oldest.where(one))), default=None)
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
        "A channel's messages keep failing. The other channels are notified.",
        failing_channels,
        "seconds",
        threshold=300,
        duration=SETTLING,
        severity=CRITICAL,
        is_about_channel=True,
    ),
    Monitor(
        CONTACT_FAILING,
        "Messages to one of a person's contacts keep failing.",
        failing_contacts,
        "seconds",
        threshold=300,
        duration=SETTLING,
        severity=CRITICAL,
    ),
    Monitor(
        CRITICAL_UNDELIVERED,
        "A firing critical alert has reached none of its channels. All others are notified.",
        undelivered_criticals,
        "seconds",
        threshold=LONGEST_UNDELIVERED_SECONDS,
        severity=CRITICAL,
        is_about_channel=True,
        is_for_every_channel=True,
    ),
]
