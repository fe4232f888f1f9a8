"""Keeps a rate-limited channel from falling behind. What does not fit goes as one summary.

A summary is a group like any other: its rows are given its key, and are sent and retried together.
"""

import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, select

from app.delivery.outbox.reading import read_messages
from app.delivery.outbox.rechecking import recheck
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import (
    ACKNOWLEDGEMENT_KINDS,
    DeliveryKind,
    DeliveryState,
    Message,
    NewDelivery,
    Urgency,
)
from app.domain.messages.rate_limit import SUMMARY_GATHERS_FOR, RateLimit, RateLimitState
from app.store.db import Transaction, upsert
from app.store.flaps import ended_at_for
from app.store.outbox import current_turn_sql, enqueue
from app.store.tables.outbox import deliveries, open_summaries

LONGEST_WAIT = timedelta(minutes=2)
# Summarising more than strictly needed avoids a stream of small summaries in a long storm.
WAIT_AFTER_CUT = timedelta(seconds=90)
MEASURED_EVERY = timedelta(seconds=2)
MOST_ROWS_MEASURED = 5000

_BACKLOG = f"""
    SELECT id FROM deliveries
    WHERE channel = %(channel)s AND turn IS NOT NULL AND not_before <= %(now)s
        AND state = 'pending' AND lease_token IS NULL AND NOT is_summarised
        AND kind <> 'update'
    ORDER BY urgency, turn, id LIMIT {MOST_ROWS_MEASURED}
    FOR NO KEY UPDATE SKIP LOCKED
"""
_SUMMARISE = f"""
    UPDATE deliveries
    SET is_summarised = true, group_key = %(key)s, not_before = %(at)s, turn_key = NULL,
        urgency = {Urgency.TOP}, turn = {current_turn_sql("%(channel)s", str(Urgency.TOP))}
    WHERE id = ANY(%(ids)s::bigint[])
"""

# The rows of one group, or where the channel does not group, of one alert.
_Unit = list[Message]


def summarise_excess(
    tx: Transaction,
    config: Config,
    channel: Channel,
    rate_limit: RateLimit,
    state: RateLimitState,
    now: datetime,
) -> None:
    """The caller holds the channel's lock, and saves `state`."""
    ids = tx.execute_sql(_BACKLOG, {"channel": channel.name, "now": now}).scalars().all()
    state.measured_at = now
    if not ids:
        return
    messages = read_messages(tx, ids, now)
    withdrawn = recheck(tx, config, messages, now)
    # A count of alerts cannot stand in for an acknowledgement.
    units = _units(
        [
            one
            for one in messages
            if one.id not in withdrawn and one.kind not in ACKNOWLEDGEMENT_KINDS
        ]
    )
    excess: list[Message] = []
    if any(_waiting_longer_than(LONGEST_WAIT, units, channel, rate_limit, state, now)):
        excess = [
            one
            for unit in _waiting_longer_than(WAIT_AFTER_CUT, units, channel, rate_limit, state, now)
            for one in unit
        ]
        _add_to_summary(tx, channel, excess, state, now)
    if len(ids) == MOST_ROWS_MEASURED and (withdrawn or excess):
        # There is more than was read, so the next round goes on.
        state.measured_at = None


def close_summaries(tx: Transaction) -> None:
    """Resolve each summary's incident once its last alert has ended."""
    closings = []
    for summary in tx.execute(select(open_summaries)).all():
        rows = select(deliveries.c.alert_id, deliveries.c.state, deliveries.c.last_attempt_at)
        of_it = rows.where(deliveries.c.is_summarised, deliveries.c.group_key == summary.key)
        member = of_it.offset(0).subquery()
        has_ended = ended_at_for(member.c.alert_id, summary.channel)
        is_open = (member.c.state == DeliveryState.PENDING) | has_ended.is_(None)
        if tx.execute(select(exists().select_from(member).where(is_open))).scalar():
            continue
        tx.execute(delete(open_summaries).where(open_summaries.c.key == summary.key))
        if tx.execute(select(exists().where(member.c.last_attempt_at.is_not(None)))).scalar():
            closing = NewDelivery(summary.channel, DeliveryKind.RESOLVED, summary.key)
            closing.urgency, closing.note = Urgency.NORMAL, "The summary's last alert has ended."
            closings.append(closing)
    if closings:
        enqueue(tx, closings)


def _units(messages: Sequence[Message]) -> list[_Unit]:
    """In sending order, but with alerts that have ended after the rest."""
    units: dict[object, _Unit] = {}
    for message in messages:
        key = message.group_key or (message.key, message.alert_id, message.recipient)
        units.setdefault(key, []).append(message)
    return sorted(units.values(), key=lambda unit: min(map(_present_urgency, unit)))


def _present_urgency(message: Message) -> Urgency:
    return message.urgency if message.resolved_at is None else max(message.urgency, Urgency.NORMAL)


def _waiting_longer_than(
    limit: timedelta,
    units: Sequence[_Unit],
    channel: Channel,
    rate_limit: RateLimit,
    state: RateLimitState,
    now: datetime,
) -> Iterator[_Unit]:
    """The units that would wait longer than `limit` for their slot."""
    # The summary itself takes one slot.
    slots, names = 1, set[str]()
    for unit in units:
        criticals = {one.about.name for one in unit if _is_firing_critical(one)}
        must_stay = not criticals <= names or any(_goes_alone(one, channel) for one in unit)
        names |= criticals
        needed = 1 if unit[0].group_key else len(unit)
        # Time in which the channel was down or idle is no sign that it cannot keep up.
        due_at = min(one.not_before or now for one in unit)
        waiting_since = max(due_at, state.busy_since or now)
        if must_stay or rate_limit.slot(slots + needed, state.spent_until) - waiting_since <= limit:
            slots += needed
        else:
            yield unit


def _is_firing_critical(message: Message) -> bool:
    return message.must_arrive and message.urgency is Urgency.TOP


def _goes_alone(message: Message, channel: Channel) -> bool:
    # A row that was attempted may have opened an incident, or been seen, under its own key.
    is_about_alert = message.alert_id is not None and message.event is not None
    is_about_open_incident = channel.pages and message.kind is not DeliveryKind.FIRED
    return not is_about_alert or is_about_open_incident or message.last_attempt_at is not None


def _add_to_summary(
    tx: Transaction,
    channel: Channel,
    messages: Sequence[Message],
    state: RateLimitState,
    now: datetime,
) -> None:
    if state.summary_key is None or state.summary_at is None or state.summary_at <= now:
        state.summary_key, state.summary_at = uuid.uuid4().hex, now + SUMMARY_GATHERS_FOR
        if channel.pages:
            upsert(tx, open_summaries, [{"key": state.summary_key, "channel": channel.name}])
    ids = [message.id for message in messages]
    summary = {"channel": channel.name, "key": state.summary_key, "at": state.summary_at}
    tx.execute_sql(_SUMMARISE, {**summary, "ids": ids})
