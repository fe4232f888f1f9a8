"""Conditions on alerts, and a walk over them, for other features."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Text, cast, exists, select

from app.alerts.tables import alerts
from app.db import Transaction
from app.events.model import FIRING, Event, decode_event

READ_AT_ONCE = 2000


def is_open(key: ColumnElement[str] | str) -> ColumnElement[bool]:
    return exists().where(alerts.c.key == key, alerts.c.resolved_at.is_(None))


def each_firing(tx: Transaction, *which: ColumnElement[bool]) -> Iterator[tuple[int, Event]]:
    """Newest first."""
    firing = select(alerts.c.id, cast(alerts.c.body, Text)).where(alerts.c.state == FIRING, *which)
    remaining = page = firing.order_by(alerts.c.id.desc()).limit(READ_AT_ONCE)
    while rows := tx.execute(remaining).all():
        yield from ((alert_id, decode_event(body)) for alert_id, body in rows)
        remaining = page.where(alerts.c.id < rows[-1].id)
