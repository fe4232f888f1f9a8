"""Reading the outbox, and what people and sweeps do to its rows."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, and_, desc, exists, func, or_, select, union_all, update

from app.access.roles import Actor, Permission
from app.alerts.tables import alerts
from app.db import BY_INDEX_ONLY, NOW, AnyRow, Transaction
from app.errors import NotFound
from app.outbox.model import TELLS_OF_FIRING, DeliveryKind, DeliveryState
from app.outbox.tables import channel_health, deliveries
from app.paging import PageRequest, View, equal_to, read_page
from app.runtime import Work, transactional

IS_PENDING = deliveries.c.state == DeliveryState.PENDING


@transactional
def list_deliveries(
    work: Work, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> View:
    actor.require(Permission.VIEW)
    return read_page(work, select(deliveries).where(*equal_to(deliveries, filters)), page)


@transactional
def latest_deliveries(work: Work, actor: Actor, channel: str, count: int = 10) -> list[View]:
    actor.require(Permission.VIEW)
    # State by state, because that is how the index holds a channel's rows.
    of_channel = select(deliveries).where(deliveries.c.channel == channel)
    newest = of_channel.order_by(deliveries.c.id.desc()).limit(count)
    each = union_all(*(newest.where(deliveries.c.state == state) for state in DeliveryState))
    return [row._asdict() for row in work.execute(each.order_by(desc("id")).limit(count))]


@transactional
def get_delivery(work: Work, actor: Actor, delivery_id: int) -> View:
    actor.require(Permission.VIEW)
    return find_delivery(work, delivery_id)


def find_delivery(tx: Transaction, delivery_id: int) -> View:
    row = tx.execute(select(deliveries).where(deliveries.c.id == delivery_id)).first()
    if row is None:
        raise NotFound(f"There is no delivery {delivery_id}.")
    return row._asdict()


def channel_status(tx: Transaction, channel: str) -> View:
    tx.execute_sql(BY_INDEX_ONLY, {})
    counts = tx.execute(
        select(
            func.count().filter(IS_PENDING).label("pending"),
            func.count().filter(IS_PENDING, deliveries.c.attempts > 0).label("failing"),
            func.count().filter(~IS_PENDING).label("abandoned"),
        ).where(
            deliveries.c.channel == channel,
            deliveries.c.state.in_([DeliveryState.PENDING, DeliveryState.ABANDONED]),
        )
    ).one()
    shown = ("last_error", "last_error_at", "last_delivered_at")
    query = select(*channel_health.c[shown]).where(channel_health.c.channel == channel)
    health = tx.execute(query).first()
    return {**counts._asdict(), **(health._asdict() if health else dict.fromkeys(shown))}


def failing_channels(work: Work) -> list[AnyRow]:
    """The health of each enabled channel whose last attempt failed."""
    failing = select(channel_health).where(channel_health.c.last_error.is_not(None))
    enabled = work.config().enabled_channels
    return [row for row in work.execute(failing.order_by("channel")) if row.channel in enabled]


def finish(
    tx: Transaction, state: DeliveryState, reason: str, *which: ColumnElement[bool]
) -> list[int]:
    """End rows without sending them. A send already in flight loses its lease."""
    ended = update(deliveries).where(*which).returning(deliveries.c.id)
    values = {"finished_at": NOW, "lease_token": None, "leased_until": None}
    return list(tx.execute(ended.values(state=state, last_error=reason, **values)).scalars())


def try_again_now(tx: Transaction, channel: str) -> None:
    """Lift the wait before the next probe, because a person believes the receiver is mended."""
    health = update(channel_health).where(channel_health.c.channel == channel)
    tx.execute(health.values(retries_held_until=None, first_tries_held_until=None))


def replay_abandoned(tx: Transaction, channel: str) -> View:
    """Queue a channel's abandoned messages again, except those that would now mislead."""
    abandoned = and_(deliveries.c.channel == channel, deliveries.c.state == DeliveryState.ABANDONED)
    # Held until the commit, so that no alert resolves between the check and the replay.
    concerned = alerts.c.id.in_(select(deliveries.c.alert_id).where(abandoned))
    tx.execute(select(alerts.c.id).where(concerned).order_by("id").with_for_update(read=True))
    skipped = finish(
        tx, DeliveryState.DROPPED, "not replayed: overtaken by newer news", abandoned, overtaken()
    )
    again = {"attempts": 0, "queued_at": NOW, "not_before": NOW, "finished_at": None}
    replayed = update(deliveries).where(abandoned).values(state=DeliveryState.PENDING, **again)
    return {"replayed": tx.execute(replayed).rowcount, "skipped": len(skipped)}


def overtaken() -> ColumnElement[bool]:
    has_resolved = exists().where(
        alerts.c.id == deliveries.c.alert_id, alerts.c.resolved_at.is_not(None)
    )
    later = deliveries.alias("later")
    was_followed = exists().where(
        later.c.alert_id == deliveries.c.alert_id,
        later.c.channel == deliveries.c.channel,
        later.c.id > deliveries.c.id,
        later.c.state == DeliveryState.DELIVERED,
    )
    fires_again = exists().where(alerts.c.key == deliveries.c.key, alerts.c.resolved_at.is_(None))
    return or_(
        and_(deliveries.c.kind.in_(TELLS_OF_FIRING), or_(has_resolved, was_followed)),
        and_(deliveries.c.kind == DeliveryKind.RESOLVED, fires_again),
    )
