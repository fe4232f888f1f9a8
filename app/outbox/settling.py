"""Writes the results of attempts, each under its lease's token."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import msgspec
import structlog
from sqlalchemy import bindparam, select, update

from app.channels.model import Channel
from app.db import Transaction
from app.durations import format_duration
from app.outbox import health
from app.outbox.grouping import hold_group, start_intervals
from app.outbox.model import Attempt, DeliveryState, Failure, Lease, Message
from app.outbox.retry import RetryPolicy
from app.outbox.tables import channel_health, deliveries

log = structlog.get_logger()


class _Result(msgspec.Struct, omit_defaults=True, gc=False):
    id: int
    token: int
    state: DeliveryState
    error: str | None = None
    not_before: datetime | None = None
    group_size: int | None = None


_WRITE_RESULTS = """
    UPDATE deliveries AS d
    SET state = result.state,
        attempts = d.attempts + 1,
        last_attempt_at = %(now)s,
        group_size = result.group_size,
        last_error = coalesce(result.error, d.last_error),
        -- Of more than 20, the first ten and the last ten.
        failures = CASE WHEN result.error IS NULL THEN d.failures ELSE
            CASE WHEN d.failures -> 19 IS NULL THEN coalesce(d.failures, '[]')
                ELSE d.failures - 10 END
            || jsonb_build_object('at', %(now)s, 'error', result.error)
        END,
        not_before = coalesce(result.not_before, d.not_before),
        finished_at = CASE WHEN result.state <> 'pending' THEN %(now)s END,
        lease_token = NULL,
        leased_until = NULL
    FROM json_to_recordset(%(results)s) AS result (
        id bigint, token bigint, state text, error text, not_before timestamptz, group_size int
    )
    WHERE d.id = result.id AND d.lease_token = result.token
"""

_GIVE_BACK = """
    UPDATE deliveries AS d SET lease_token = NULL, leased_until = NULL
    FROM unnest(%(ids)s::bigint[], %(tokens)s::bigint[]) AS unsent (id, token)
    WHERE d.id = unsent.id AND d.lease_token = unsent.token
"""

# The empty update locks a row that exists, and the insert makes one that does not.
_LOCK_HEALTH = """
    INSERT INTO channel_health (channel) VALUES (%(channel)s)
    ON CONFLICT (channel) DO UPDATE SET failures = channel_health.failures
    RETURNING *
"""
_SAVE_HEALTH = update(channel_health).where(channel_health.c.channel == bindparam("name"))


def settle(
    tx: Transaction, attempts: Sequence[Attempt], channels: Mapping[str, Channel], now: datetime
) -> dict[str, health.Health]:
    """Record the attempts, and return the new health of each channel they went to."""
    by_channel = defaultdict(list)
    for attempt in attempts:
        if attempt.lease.first.channel in channels:
            by_channel[attempt.lease.first.channel].append(attempt)
    results = [
        result
        for name, ended in by_channel.items()
        for attempt in ended
        for result in _results(attempt, channels[name].retry, now)
    ]
    if results:
        parameters = {"results": msgspec.json.encode(results).decode(), "now": now}
        tx.execute_sql(_WRITE_RESULTS, parameters)
    for name, ended in by_channel.items():
        if channels[name].is_metered:
            start_intervals(tx, channels[name], ended, now)
    return {
        name: _update_health(tx, channels[name], by_channel[name], now)
        for name in sorted(by_channel)
    }


def give_back(tx: Transaction, unsent: Sequence[Lease], now: datetime) -> None:
    if unsent:
        ids = [message.id for lease in unsent for message in lease.messages]
        tokens = [lease.token for lease in unsent for _ in lease.messages]
        tx.execute_sql(_GIVE_BACK, {"ids": ids, "tokens": tokens})
    for lease in unsent:
        hold_group(tx, lease, until=now)


def log_abandoned(delivery_id: int, channel: str, policy: RetryPolicy, reason: str) -> None:
    """Call before the commit: a crash may then repeat the line, but cannot lose it."""
    window = format_duration(policy.window)
    log.error(
        f"alert delivery abandoned after {'24 hours' if window == '24h' else window}",
        delivery_id=delivery_id,
        channel=channel,
        reason=reason,
    )


def _results(attempt: Attempt, policy: RetryPolicy, now: datetime) -> Iterator[_Result]:
    lease, failure = attempt.lease, attempt.failure
    # One draw for the whole message, since a group leaves with its earliest row.
    luck = random.random()
    for message in lease.messages:
        result = _Result(message.id, lease.token, DeliveryState.DELIVERED)
        if message.group_key is not None:
            result.group_size = len(lease.messages)
        if failure is not None:
            result.error = failure.reason
            result.state, result.not_before = _after_failure(message, failure, policy, now, luck)
        yield result


def _after_failure(
    message: Message, failure: Failure, policy: RetryPolicy, now: datetime, luck: float
) -> tuple[DeliveryState, datetime | None]:
    retry_at = policy.next_attempt(message.attempts + 1, message.queued_at, failure, now, luck)
    if retry_at is not None:
        return DeliveryState.PENDING, retry_at
    if failure.is_permanent:
        details = {"delivery_id": message.id, "channel": message.channel, "reason": failure.reason}
        log.error("alert delivery abandoned: the receiver refused it", **details)
    else:
        log_abandoned(message.id, message.channel, policy, failure.reason)
    return DeliveryState.ABANDONED, None


def _update_health(
    tx: Transaction, channel: Channel, attempts: Sequence[Attempt], now: datetime
) -> health.Health:
    row = tx.execute_sql(_LOCK_HEALTH, {"channel": channel.name}).one()
    before = health.Health(**row._asdict())
    after = health.after(before, attempts, channel.retry, now, random.random())
    tx.execute(_SAVE_HEALTH, {**msgspec.structs.asdict(after), "name": channel.name})
    if before.had_outage and not after.is_down:
        _release_waiting(tx, channel.name, now)
    return after


def _release_waiting(tx: Transaction, channel: str, now: datetime) -> None:
    waiting = select(deliveries.c.id).where(
        deliveries.c.channel == channel,
        deliveries.c.state == DeliveryState.PENDING,
        deliveries.c.attempts > 0,
        deliveries.c.not_before > now,
    )
    # Rows are locked before health elsewhere, so waiting for one here could deadlock.
    waiting = waiting.with_for_update(key_share=True, skip_locked=True)
    tx.execute(update(deliveries).where(deliveries.c.id.in_(waiting)).values(not_before=now))
