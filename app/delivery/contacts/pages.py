"""The record of recent attempts, which links and the limits on calls and SMS rely on."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, func, insert, select, update

from app.domain.messages.model import Message
from app.domain.messages.people import PersonalLimit
from app.store.db import NOW, Transaction
from app.store.tables.outbox import pages

# Longer than a link works, and than any limit's period.
KEPT_FOR = timedelta(hours=25)


def record_page(
    tx: Transaction, messages: Sequence[Message], limit: PersonalLimit | None, now: datetime
) -> int:
    first, page_id = messages[0], secrets.randbits(63)
    row = {
        "id": page_id,
        "person": first.recipient,
        "channel": first.channel,
        "alert_ids": sorted({one.alert_id for one in messages if one.is_page and one.alert_id}),
        "counts_as": limit and limit.noun,
        "created_at": now,
    }
    tx.execute(insert(pages).values(row))
    return page_id


def why_limited(
    tx: Transaction, message: Message, limit: PersonalLimit, now: datetime
) -> str | None:
    recent = select(func.count()).where(
        pages.c.person == message.recipient,
        pages.c.counts_as == limit.noun,
        pages.c.created_at > now - limit.per,
    )
    used = tx.execute(recent).scalar_one()
    if used >= limit.most:
        return f"over the limit of {limit}"
    if used >= limit.most / 2 and not message.is_page:
        return f"the rest of the limit of {limit} is kept for pages"
    return None


def stop_counting(tx: Transaction, page_id: int) -> None:
    tx.execute(update(pages).where(pages.c.id == page_id).values(counts_as=None))


def delete_old_pages(tx: Transaction) -> None:
    tx.execute(delete(pages).where(pages.c.created_at < select(NOW).scalar_subquery() - KEPT_FOR))
