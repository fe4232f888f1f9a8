"""What happens to a contact's rows when they are not sent now."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, func, update

from app.domain.messages.model import FIRING_KINDS, DeliveryState, Message
from app.domain.messages.retry import LONGEST_WAIT_WHILE_FIRING
from app.store.db import NOW, Transaction
from app.store.outbox import IS_NOT_HELD, finish
from app.store.tables.outbox import deliveries


def among(messages: Sequence[Message]) -> ColumnElement[bool]:
    return deliveries.c.id.in_([message.id for message in messages])


def postpone(tx: Transaction, messages: Sequence[Message], until: datetime) -> None:
    tx.execute(update(deliveries).where(among(messages)).values(not_before=until))


def withdraw(tx: Transaction, messages: Sequence[Message], reason: str) -> None:
    if messages:
        finish(tx, DeliveryState.DROPPED, reason, among(messages))


def hold_back(tx: Transaction, messages: Sequence[Message], reason: str, now: datetime) -> None:
    """The contact cannot be tried. Its pages count as failed, and are looked at again soon."""
    count_as_failed(tx, reason, among(messages))
    waiting = update(deliveries).where(among(messages))
    tx.execute(waiting.values(not_before=now + LONGEST_WAIT_WHILE_FIRING, last_error=reason))


def count_as_failed(tx: Transaction, reason: str, *which: ColumnElement[bool]) -> None:
    """Mark the pages among those rows, so that their next contacts start."""
    pages = update(deliveries).where(*which, deliveries.c.kind.in_(FIRING_KINDS), IS_NOT_HELD)
    first_time = func.coalesce(deliveries.c.unreached_at, NOW)
    tx.execute(pages.values(unreached_at=first_time, last_error=reason))
