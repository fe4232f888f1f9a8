"""Records the results of attempts. A worker that has lost its lease changes nothing."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import msgspec
import structlog
from sqlalchemy import ColumnElement, bindparam, exists, select, update

from app.base.durations import format_duration
from app.chat.threads import remember_threads
from app.delivery.outbox import health
from app.delivery.outbox.grouping import hold_group, start_intervals
from app.delivery.outbox.leasing import rows_of
from app.delivery.outbox.reopening import close_replaced
from app.domain.channels.model import Channel
from app.domain.matching.fields import digest_of_values
from app.domain.messages.model import (
    Attempt,
    Delivered,
    DeliveryState,
    Failure,
    Lease,
    Message,
    NewDelivery,
    Urgency,
)
from app.domain.messages.retry import RetryPolicy
from app.store.db import Prepared, Transaction, looked_up_by
from app.store.outbox import IS_PENDING, enqueue
from app.store.tables.outbox import channel_health, deliveries

log = structlog.get_logger()

# A message that a working receiver has failed this often no longer holds back a critical.
_ATTEMPTS_BEFORE_UNBLOCKING = 5
# A message that keeps meeting a server error is sent in another form after this many attempts:
# soon if other messages arrive meanwhile, and otherwise much later.
_ATTEMPTS_BEFORE_CHANGING_FORM = 3
_ATTEMPTS_BEFORE_CHANGING_FORM_IN_DOUBT = 10


class _Result(msgspec.Struct, omit_defaults=True, gc=False):
    id: int
    token: int | None
    state: DeliveryState
    error: str | None = None
    not_before: datetime | None = None
    group_size: int | None = None
    message_id: str | None = None
    is_overdue: bool | None = None
    is_plain: bool | None = None
    group_key: str | None = None


_WRITE_RESULTS = Prepared(
    "write_results",
    f"""
    UPDATE deliveries AS d
    SET state = result.state,
        attempts = d.attempts + 1,
        last_attempt_at = %(now)s,
        group_size = result.group_size,
        message_id = result.message_id,
        is_overdue = coalesce(result.is_overdue, d.is_overdue),
        is_plain = coalesce(result.is_plain, d.is_plain),
        group_key = coalesce(result.group_key, d.group_key),
        last_error = coalesce(result.error, d.last_error),
        -- Of more than 20, the first ten and the last ten.
        failures = CASE WHEN result.error IS NULL THEN d.failures ELSE
            CASE WHEN d.failures -> 19 IS NULL THEN coalesce(d.failures, '[]')
                ELSE d.failures - 10 END
            || jsonb_build_object('at', %(now)s, 'error', result.error)
        END,
        not_before = coalesce(result.not_before, d.not_before),
        finished_at = CASE WHEN result.state <> 'pending' THEN %(now)s END,
        turn = CASE WHEN result.state = 'pending' THEN d.turn END,
        turn_key = NULL,
        lease_token = NULL,
        leased_until = NULL
    FROM json_to_recordset(%(results)s) AS result (
        id bigint, token bigint, state text, error text, not_before timestamptz, group_size int,
        message_id text, is_overdue boolean, is_plain boolean, group_key text
    )
    WHERE {looked_up_by("d.id", "result.id")} AND d.lease_token IS NOT DISTINCT FROM result.token
""",
    results="json",
    now="timestamptz",
)

_RELEASE = """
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


def record_results(
    tx: Transaction, attempts: Sequence[Attempt], channels: Mapping[str, Channel], now: datetime
) -> dict[str, health.Health]:
    """Record the attempts, and return the new health of each channel they went to."""
    healths = {}
    # Sorted, so that all workers lock the channels' health in one order.
    by_channel = sorted(_by_channel(attempts, channels).items())
    for name, ended in by_channel:
        _write_results(tx, channels[name], ended, now)
        if channels[name].is_throttled:
            start_intervals(tx, channels[name], ended, now)
            close_replaced(tx, channels[name], ended)
    for name, ended in by_channel:
        # One recipient's full mailbox says nothing about the channel.
        if about_channel := [one for one in ended if not _is_about_recipient(one)]:
            healths[name] = _update_health(tx, channels[name], about_channel, now)
    return healths


def write_results(
    tx: Transaction, attempts: Sequence[Attempt], channels: Mapping[str, Channel], now: datetime
) -> None:
    """Finish each attempt's rows, or set their next attempt."""
    for name, ended in _by_channel(attempts, channels).items():
        _write_results(tx, channels[name], ended, now)


def release_leases(tx: Transaction, unsent: Sequence[Lease], now: datetime) -> None:
    if unsent:
        tx.execute_sql(_RELEASE, rows_of(unsent))
    for lease in unsent:
        hold_group(tx, lease, until=now)


def retry_at_once(
    tx: Transaction, channel: str, now: datetime, is_pending: ColumnElement[bool] = IS_PENDING
) -> None:
    """End the backoff of each of the channel's messages."""
    waiting = select(deliveries.c.id).where(
        deliveries.c.channel == channel,
        is_pending,
        (deliveries.c.attempts > 0) | deliveries.c.unreached_at.is_not(None),
        deliveries.c.not_before > now,
    )
    # Rows are locked before health elsewhere, so waiting for one here could deadlock.
    waiting = waiting.with_for_update(key_share=True, skip_locked=True)
    if ids := tx.execute(waiting).scalars().all():
        tx.execute(update(deliveries).where(deliveries.c.id.in_(ids)).values(not_before=now))


def log_abandoned(message: Message, policy: RetryPolicy, reason: str, now: datetime) -> None:
    """Call before the commit: a crash may then repeat the line, but cannot lose it."""
    window = format_duration(policy.window)
    if now - message.queued_at >= policy.window:
        line = f"alert delivery abandoned after {'24 hours' if window == '24h' else window}"
    else:
        line = "alert delivery abandoned: the receiver refused it"
    log.error(line, delivery_id=message.id, channel=message.channel, reason=reason)


def _by_channel(
    attempts: Sequence[Attempt], channels: Mapping[str, Channel]
) -> dict[str, list[Attempt]]:
    by_channel = defaultdict(list)
    for attempt in attempts:
        by_channel[attempt.lease.first.channel].append(attempt)
    return {name: ended for name, ended in by_channel.items() if name in channels}


def _write_results(
    tx: Transaction, channel: Channel, attempts: Sequence[Attempt], now: datetime
) -> None:
    results = [result for attempt in attempts for result in _results(tx, attempt, channel, now)]
    parameters = {"results": msgspec.json.encode(results).decode(), "now": now}
    tx.execute_sql(tx.call_of(_WRITE_RESULTS), parameters)
    remember_threads(tx, channel, attempts, now)


def _is_about_recipient(attempt: Attempt) -> bool:
    return isinstance(attempt.result, Failure) and bool(attempt.lease.first.recipient)


def _results(
    tx: Transaction, attempt: Attempt, channel: Channel, now: datetime
) -> Iterator[_Result]:
    lease, outcome = attempt.lease, attempt.result
    # The same jitter for every row, since a group is sent when its earliest row is due.
    jitter = random.random()
    changes_form = isinstance(outcome, Failure) and _should_change_form(tx, lease, outcome)
    for message in lease.messages:
        result = _Result(message.id, lease.token, DeliveryState.DELIVERED)
        if message.group_key is not None or len(lease.messages) > 1:
            result.group_size = len(lease.messages)
        if isinstance(outcome, Delivered):
            result.message_id = outcome.message_id
        elif attempt.should_retry_as_plain:
            result.state, result.not_before = DeliveryState.PENDING, now
            result.error, result.is_plain = outcome.reason, True
        else:
            _note_failure(tx, result, message, outcome, channel.retry, now, jitter)
            if changes_form and channel.has_plain_form:
                result.is_plain = not lease.is_plain
            elif changes_form and (len(lease.messages) > 1 or lease.first.members):
                # Each alert on its own, so that the one at fault holds back no other.
                result.group_key = digest_of_values([message.group_key, message.key])
        yield result
    if isinstance(outcome, Delivered):
        for recipient, refusal in outcome.refused.items():
            yield from _split_off_recipient(tx, lease, recipient, refusal, channel.retry, now)


def _note_failure(
    tx: Transaction,
    result: _Result,
    message: Message,
    failure: Failure,
    policy: RetryPolicy,
    now: datetime,
    jitter: float,
) -> None:
    result.error = failure.reason
    if failure.is_body_refused:
        # If even the plain form is refused, the cause is not the body, and may get fixed.
        result.is_plain = False
    is_exhausted = policy.is_exhausted(message, failure, now)
    if (is_exhausted and not message.must_arrive) or _blocks_a_critical(tx, message, failure):
        log_abandoned(message, policy, failure.reason, now)
        result.state = DeliveryState.ABANDONED
    else:
        result.state, result.is_overdue = DeliveryState.PENDING, is_exhausted
        result.not_before = policy.next_attempt(message, failure, now, jitter)


def _should_change_form(tx: Transaction, lease: Lease, failure: Failure) -> bool:
    attempts = lease.first.attempts + 1
    if not failure.is_receiver_up or failure.is_body_refused:
        return False
    if attempts < _ATTEMPTS_BEFORE_CHANGING_FORM:
        return False
    is_late = attempts >= _ATTEMPTS_BEFORE_CHANGING_FORM_IN_DOUBT
    return is_late or failure.is_about_message or _do_others_arrive(tx, lease.first)


def _do_others_arrive(tx: Transaction, message: Message) -> bool:
    has_delivered = exists().where(
        channel_health.c.channel == message.channel,
        channel_health.c.last_delivered_at > message.queued_at,
    )
    return bool(tx.execute(select(has_delivered)).scalar())


def _blocks_a_critical(tx: Transaction, message: Message, failure: Failure) -> bool:
    """Whether a critical waits behind this message, which the receiver keeps rejecting."""
    if message.address is not None:
        # A person's pages go first anyway.
        return False
    if failure.is_about_message:
        is_its_own_fault = message.attempts > 0
    elif failure.may_be_about_message and message.attempts + 1 >= _ATTEMPTS_BEFORE_UNBLOCKING:
        is_its_own_fault = _do_others_arrive(tx, message)
    else:
        return False
    of_key = select(*deliveries.c["id", "urgency", "recipient"]).where(
        deliveries.c.key == message.key,
        deliveries.c.channel == message.channel,
        deliveries.c.finished_at.is_(None),
    )
    return is_its_own_fault and any(
        row.id > message.id and (row.urgency, row.recipient) == (Urgency.TOP, message.recipient)
        for row in tx.execute(of_key)
    )


def _split_off_recipient(
    tx: Transaction,
    lease: Lease,
    recipient: str,
    refusal: Failure,
    policy: RetryPolicy,
    now: datetime,
) -> Iterator[_Result]:
    """Copies the rows for one rejected recipient, so that its retries delay no one else."""
    copies = [
        NewDelivery(
            channel=message.channel,
            kind=message.kind,
            key=message.key,
            alert_id=message.alert_id,
            event_id=message.event_id,
            job_id=message.approval.id if message.approval else None,
            note=message.note,
            urgency=message.urgency,
            is_summarised=message.is_summarised,
            group_key=message.group_key and digest_of_values([message.group_key, recipient]),
            recipient=recipient,
        )
        for message in lease.messages
    ]
    state = DeliveryState.ABANDONED if refusal.is_permanent else DeliveryState.PENDING
    retry_at = now + policy.backoff(1, random.random())
    for copy_id in enqueue(tx, copies):
        yield _Result(copy_id, None, state, refusal.reason, retry_at)


def _update_health(
    tx: Transaction, channel: Channel, attempts: Sequence[Attempt], now: datetime
) -> health.Health:
    row = tx.execute_sql(_LOCK_HEALTH, {"channel": channel.name}).one()
    before = health.Health(**row._asdict())
    after = health.after(before, attempts, channel.retry, now, random.random())
    tx.execute(_SAVE_HEALTH, {**msgspec.structs.asdict(after), "name": channel.name})
    if before.failures and _has_recovered(before, attempts):
        retry_at_once(tx, channel.name, now)
    return after


def _has_recovered(before: health.Health, attempts: Sequence[Attempt]) -> bool:
    delivered = [attempt.lease for attempt in attempts if attempt.failure is None]
    # Delivering a new message does not mean that the rejected ones would now be accepted.
    return any(before.is_down or not lease.is_first_try for lease in delivered)
