"""What other features need in order to read alerts."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import JSON, ColumnElement, Text, cast, exists, func, select

from app.domain.events.model import FIRING, Event, decode_event
from app.store.db import Transaction
from app.store.tables.alerts import ALERT_CONTENT, alerts, sightings
from app.store.tables.events import events
from app.store.tables.silences import silenced_alerts, silences

READ_AT_ONCE = 2000

# An alert's id is that of the event which opened it.
_opening = events.alias("opening")
_opening_body = select(_opening.c.body).where(_opening.c.id == alerts.c.id).correlate(alerts)
BODY = func.coalesce(alerts.c.body, _opening_body.scalar_subquery(), type_=JSON)

_latest = sightings.alias("latest_sighting")
_its_own = select(_latest).where(_latest.c.key == alerts.c.key, _latest.c.alert_id == alerts.c.id)
_seen_at, _repeats, EXPIRES_AT = (
    _its_own.with_only_columns(column).correlate(alerts).scalar_subquery()
    for column in _latest.c["last_seen_at", "repeats", "expires_at"]
)
LAST_SEEN_AT = func.coalesce(_seen_at, alerts.c.last_seen_at)
_ELSEWHERE = (*ALERT_CONTENT, "last_seen_at", "repeats", "anchor_at")
WHOLE_ALERTS = select(
    *(column for column in alerts.c if column.name not in _ELSEWHERE),
    LAST_SEEN_AT.label("last_seen_at"),
    func.coalesce(_repeats, alerts.c.repeats).label("repeats"),
    EXPIRES_AT.label("expires_at"),
    BODY.label("body"),
)


def is_open(key: ColumnElement[str] | str) -> ColumnElement[bool]:
    return exists().where(alerts.c.key == key, alerts.c.resolved_at.is_(None))


def is_silenced_at(moment: datetime | ColumnElement[datetime]) -> ColumnElement[bool]:
    in_force = select(silences.c.id).where(
        silences.c.id == silenced_alerts.c.silence_id,
        silences.c.starts_at <= moment,
        silences.c.expires_at > moment,
    )
    # OFFSET 0 keeps it a lookup by alert. A join can read all of a silence's alerts for each.
    own = select(silenced_alerts.c.alert_id).where(silenced_alerts.c.alert_id == alerts.c.id)
    return own.where(in_force.offset(0).exists()).correlate(alerts).exists()


def each_firing(
    tx: Transaction, *which: ColumnElement[bool], at_once: int = READ_AT_ONCE
) -> Iterator[tuple[int, Event]]:
    """Newest first."""
    firing = select(alerts.c.id, cast(BODY, Text)).where(alerts.c.state == FIRING, *which)
    remaining = page = firing.order_by(alerts.c.id.desc()).limit(at_once)
    while rows := tx.execute(remaining).all():
        yield from ((alert_id, decode_event(body)) for alert_id, body in rows)
        remaining = page.where(alerts.c.id < rows[-1].id)
