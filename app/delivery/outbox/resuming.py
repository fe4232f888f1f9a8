"""Queues withdrawn messages again, under their own ids, once nothing holds them back."""

from datetime import datetime

from sqlalchemy import ColumnElement, and_, exists, or_, select, update

from app.delivery.outbox.reading import read_messages
from app.delivery.outbox.rechecking import ACKNOWLEDGED, recheck
from app.domain.config.snapshot import Config
from app.domain.messages.model import (
    ACKNOWLEDGEMENT_KINDS,
    FIRING_KINDS,
    DeliveryKind,
    DeliveryState,
)
from app.store.db import NOW, Transaction
from app.store.flaps import ended_at_for
from app.store.outbox import requeue
from app.store.rows import DeliveryRow
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries

# Each takes a slot of PostgreSQL's lock table.
MOST_AT_ONCE = 250

# The pipeline's locks. A key that it is deciding is left for the next time.
_TRY_KEYS = """
    SELECT key FROM unnest(%(keys)s::text[]) AS key
    WHERE pg_try_advisory_xact_lock(hashtextextended(key, 0))
"""


def resume_withdrawn(tx: Transaction, config: Config) -> int:
    """Rechecks one batch of withdrawn messages that may now be sent. Returns its size."""
    inhibitor = alerts.alias("inhibitor")
    inhibitor_ended_at = select(inhibitor.c.resolved_at).where(
        inhibitor.c.id == deliveries.c.inhibited_by
    )
    acknowledged_at = select(alerts.c.acknowledged_at).where(alerts.c.id == deliveries.c.alert_id)
    is_no_longer_acknowledged = and_(
        deliveries.c.last_error == ACKNOWLEDGED, acknowledged_at.scalar_subquery().is_(None)
    )
    may_be_sendable = or_(
        is_no_longer_acknowledged,
        deliveries.c.resume_at <= select(NOW).scalar_subquery(),
        deliveries.c.withdrawn_revision < config.revision,
        inhibitor_ended_at.scalar_subquery().is_not(None),
    )
    due = select(*deliveries.c["id", "key"]).where(
        deliveries.c.resume_at.is_not(None),
        deliveries.c.channel.in_(config.enabled_channels),
        may_be_sendable,
    )
    locking = due.order_by(deliveries.c.id).with_for_update(key_share=True, skip_locked=True)
    rows = tx.execute(locking.limit(MOST_AT_ONCE)).all()
    if not rows:
        return 0
    locked = set(tx.execute_sql(_TRY_KEYS, {"keys": [row.key for row in rows]}).scalars())
    ids = [row.id for row in rows if row.key in locked]
    states = select(deliveries, is_outdated().label("is_overtaken")).where(deliveries.c.id.in_(ids))
    now = tx.now()
    wanted = [
        row.id
        for row in tx.execute(states)
        if not row.is_overtaken and _is_recent_enough(row, config, now)
    ]
    over = update(deliveries).where(deliveries.c.id.in_(set(ids) - set(wanted)))
    tx.execute(over.values(resume_at=None))
    requeue(tx, wanted)
    recheck(tx, config, read_messages(tx, wanted, now), now)
    return len(ids)


def is_outdated() -> ColumnElement[bool]:
    """Whether an unsent row is outdated, because its alert has changed or was sent since."""
    ended_at = ended_at_for(deliveries.c.alert_id, deliveries.c.channel)
    later = deliveries.alias("later")
    is_later = and_(
        later.c.channel == deliveries.c.channel,
        later.c.id > deliveries.c.id,
        later.c.recipient.in_(["", deliveries.c.recipient]),
        later.c.address.is_not_distinct_from(deliveries.c.address),
        or_(later.c.state != DeliveryState.DROPPED, later.c.resume_at.is_not(None)),
    )
    is_repeated = exists().where(
        later.c.alert_id == deliveries.c.alert_id,
        is_later,
        later.c.kind.not_in(ACKNOWLEDGEMENT_KINDS),
        or_(
            later.c.kind == DeliveryKind.FIRED,
            later.c.kind == deliveries.c.kind,
            later.c.state == DeliveryState.DELIVERED,
        ),
    )
    open_alert = select(alerts.c.id).where(
        alerts.c.key == deliveries.c.key, alerts.c.resolved_at.is_(None)
    )
    fires_again = exists().where(
        later.c.alert_id == open_alert.correlate(deliveries).scalar_subquery(), is_later
    )
    return or_(
        and_(
            deliveries.c.kind.in_(FIRING_KINDS),
            or_(ended_at.is_not(None), is_repeated),
        ),
        and_(deliveries.c.kind == DeliveryKind.RESOLVED, fires_again),
        and_(
            deliveries.c.kind.in_(ACKNOWLEDGEMENT_KINDS),
            exists().where(later.c.alert_id == deliveries.c.alert_id, is_later),
        ),
    )


def _is_recent_enough(row: DeliveryRow, config: Config, now: datetime) -> bool:
    channel = config.channels[row.channel]
    # However late it is, an incident must close.
    is_recent = channel.pages or now - row.queued_at < channel.retry.window
    return row.kind != DeliveryKind.RESOLVED or is_recent
