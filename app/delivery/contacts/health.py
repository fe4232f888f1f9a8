"""Whether a contact is failing, and when it may get its next message."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, and_, select

from app.domain.messages.model import Attempt, Failure, Message
from app.domain.messages.rate_limit import RateLimit
from app.domain.messages.retry import asked_wait, has_critical_waited, is_firing_critical
from app.store.db import Transaction, upsert
from app.store.outbox import IS_PENDING_FOR_PERSON
from app.store.tables.outbox import contact_health, deliveries

# A few separate alerts each go at once. Later ones are collected between messages.
PACE = RateLimit(timedelta(seconds=30), burst=5)
# A message about this many alerts uses up the whole burst.
ALERTS_IN_STORM = 10
# One failure is often temporary.
FAILURES_IN_A_ROW = 2
# Older failures say little about the next attempt.
FAILURE_MATTERS_FOR = timedelta(minutes=1)


class ContactKey(NamedTuple):
    person: str
    channel: str
    address: str

    @property
    def pending_rows(self) -> ColumnElement[bool]:
        return and_(
            IS_PENDING_FOR_PERSON,
            deliveries.c.recipient == self.person,
            deliveries.c.channel == self.channel,
            deliveries.c.address == self.address,
        )


def contact_of(message: Message) -> ContactKey:
    assert message.address is not None
    return ContactKey(message.recipient, message.channel, message.address)


class ContactHealth(msgspec.Struct, frozen=True):
    person: str
    channel: str
    address: str
    # In a row.
    failures: int = 0
    failing_since: datetime | None = None
    # Set when the receiver answers with Retry-After.
    paused_until: datetime | None = None
    last_error: str | None = None
    last_error_at: datetime | None = None
    last_delivered_at: datetime | None = None
    # Updates have their own pace, so that resolves never delay a page.
    pages_spent_until: datetime | None = None
    updates_spent_until: datetime | None = None
    # Of the last page that arrived.
    last_urgency: int | None = None

    @property
    def key(self) -> ContactKey:
        return ContactKey(self.person, self.channel, self.address)

    def is_down(self, now: datetime) -> bool:
        is_recent = self.last_error_at and now - self.last_error_at < FAILURE_MATTERS_FOR
        return self.failures >= FAILURES_IN_A_ROW and bool(is_recent)

    def is_paused_for(self, messages: Sequence[Message], now: datetime) -> bool:
        if self.paused_until is None or now >= self.paused_until:
            return False
        has_critical = any(map(is_firing_critical, messages))
        return not (has_critical and has_critical_waited(self.last_error_at, now))

    def next_slot(self, messages: Sequence[Message]) -> datetime | None:
        """The earliest time for these rows. A page that is worse than the last never waits."""
        first = messages[0]
        if first.alert_id is None:
            return None
        if first.is_page and _urgency_of(messages) < (self.last_urgency or 0):
            return None
        spent_until = self.pages_spent_until if first.is_page else self.updates_spent_until
        return spent_until and PACE.slot(1, spent_until)

    def after(self, attempt: Attempt, now: datetime) -> "ContactHealth":
        if attempt.should_retry_as_plain:
            return self
        if attempt.failure is not None:
            return self._after_failure(attempt.failure, now)
        messages = attempt.lease.messages
        cleared = dict.fromkeys(("failing_since", "paused_until", "last_error", "last_error_at"))
        health = replace(self, failures=0, last_delivered_at=now, **cleared)
        if messages[0].is_page:
            spent_until = _spend(self.pages_spent_until, messages, now)
            return replace(
                health, pages_spent_until=spent_until, last_urgency=_urgency_of(messages)
            )
        if messages[0].alert_id is None:
            return health
        return replace(health, updates_spent_until=_spend(self.updates_spent_until, messages, now))

    def _after_failure(self, failure: Failure, now: datetime) -> "ContactHealth":
        return replace(
            self,
            failures=self.failures + 1,
            failing_since=self.failing_since or now,
            paused_until=now + asked_wait(failure) if failure.retry_after else None,
            last_error=failure.reason,
            last_error_at=now,
        )


def read_healths(tx: Transaction, *which: ColumnElement[bool]) -> dict[ContactKey, ContactHealth]:
    rows = tx.execute(select(contact_health).where(*which))
    return {health.key: health for health in (ContactHealth(**row._asdict()) for row in rows)}


def read_health(tx: Transaction, contact: ContactKey) -> ContactHealth:
    of_person = read_healths(tx, contact_health.c.person == contact.person)
    return of_person.get(contact) or ContactHealth(*contact)


def save_health(tx: Transaction, health: ContactHealth) -> None:
    upsert(tx, contact_health, [msgspec.structs.asdict(health)])


def _urgency_of(messages: Sequence[Message]) -> int:
    return min(message.urgency for message in messages)


def _spend(spent_until: datetime | None, messages: Sequence[Message], now: datetime) -> datetime:
    all_spent = now + PACE.burst * PACE.every
    if len(messages) >= ALERTS_IN_STORM:
        return all_spent
    return min(max(spent_until or now, now) + PACE.every, all_spent)
