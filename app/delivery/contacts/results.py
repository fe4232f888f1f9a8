"""Records what happened to messages for people, and decides when a contact has failed."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from app.base.egress.messages import TIMED_OUT
from app.delivery.contacts.health import ContactHealth, contact_of, read_health, save_health
from app.delivery.contacts.pages import stop_counting
from app.delivery.contacts.waiting import count_as_failed
from app.delivery.outbox.results import write_results
from app.domain.channels.model import Channel
from app.domain.messages.model import Attempt, Failure, Message
from app.store.db import Transaction

# A page gets a second attempt before its next contact starts, if that can begin this soon.
SECOND_ATTEMPT_WITHIN = timedelta(seconds=5)


def record_contact_results(
    tx: Transaction, attempts: Sequence[Attempt], channels: Mapping[str, Channel], now: datetime
) -> None:
    attempts = [attempt for attempt in attempts if attempt.lease.first.channel in channels]
    write_results(tx, attempts, channels, now)
    for attempt in attempts:
        first, failure = attempt.lease.first, attempt.failure
        contact = contact_of(first)
        health = read_health(tx, contact).after(attempt, now)
        save_health(tx, health)
        if failure is None:
            continue
        # A request that got no answer may still have made the phone ring.
        if failure.reason != TIMED_OUT:
            stop_counting(tx, attempt.lease.token)
        is_final = first.is_page and not attempt.should_retry_as_plain
        if is_final and _has_failed(first, failure, health, channels[first.channel], now):
            count_as_failed(tx, failure.reason, contact.pending_rows)


def _has_failed(
    page: Message, failure: Failure, health: ContactHealth, channel: Channel, now: datetime
) -> bool:
    if failure.is_permanent or failure.reason == TIMED_OUT or page.attempts or health.is_down(now):
        return True
    retry_at = channel.retry.next_attempt(page, failure, now, jitter=0)
    return retry_at - page.queued_at > SECOND_ATTEMPT_WITHIN
