"""Reading the outbox, and retrying, withdrawing or replaying a channel's messages."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypedDict

import structlog
from sqlalchemy import and_, any_, case, desc, func, select, union_all, update

from app.access.roles import Actor, Permission
from app.base.errors import NotFound
from app.delivery.outbox.health import Health
from app.delivery.outbox.results import retry_at_once
from app.delivery.outbox.resuming import is_outdated
from app.domain.messages.model import FIRING_KINDS, DeliveryKind, DeliveryState
from app.store.db import BY_INDEX_ONLY, NOW, Transaction
from app.store.delivery_status import DELIVERIES, DeliveryView, present_delivery
from app.store.outbox import (
    ATTEMPTED_IF_LEASED,
    IS_ABANDONED,
    IS_PENDING,
    IS_PENDING_FOR_PERSON,
    IS_TEST_OF_CONTACT,
    finish,
    requeue,
)
from app.store.paging import Page, PageRequest, equal_to, read_page
from app.store.runtime import UnitOfWork, WorkerTask, transactional
from app.store.tables.alerts import alerts
from app.store.tables.outbox import channel_health, contact_health, deliveries

log = structlog.get_logger()

# No index has pending rows by id. Listing them first keeps the planner from walking every row.
_PENDING_IDS = (
    select(deliveries.c.id).where(deliveries.c.finished_at.is_(None)).correlate(None)
).scalar_subquery()
_IS_AMONG_PENDING = deliveries.c.id == any_(func.array(_PENDING_IDS))


class ChannelStatus(TypedDict):
    pending: int
    failing: int
    abandoned: int
    last_error: str | None
    last_error_at: datetime | None
    last_delivered_at: datetime | None


class ReplayCounts(TypedDict):
    replayed: int
    skipped: int


@transactional
def list_deliveries(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> Page[DeliveryView]:
    actor.require(Permission.VIEW)
    query = DELIVERIES.where(*equal_to(deliveries, filters))
    if filters.get("state") == DeliveryState.PENDING:
        work.execute_sql(BY_INDEX_ONLY, {})
        query = query.where(_IS_AMONG_PENDING)
    return read_page(work, query, page, present_delivery)


@transactional
def latest_deliveries(
    work: UnitOfWork, actor: Actor, channel: str, count: int = 10, before: int | None = None
) -> list[DeliveryView]:
    actor.require(Permission.VIEW)
    # State by state, because that is how the indexes hold a channel's rows.
    of_channel = DELIVERIES.where(deliveries.c.channel == channel)
    if before is not None:
        of_channel = of_channel.where(deliveries.c.id < before)
    newest = of_channel.order_by(deliveries.c.id.desc()).limit(count)
    states = [
        _IS_AMONG_PENDING if one == DeliveryState.PENDING else deliveries.c.state == one
        for one in DeliveryState
    ]
    each = union_all(*(newest.where(state) for state in states))
    work.execute_sql(BY_INDEX_ONLY, {})
    return [present_delivery(row) for row in work.execute(each.order_by(desc("id")).limit(count))]


@transactional
def get_delivery(work: UnitOfWork, actor: Actor, delivery_id: int) -> DeliveryView:
    actor.require(Permission.VIEW)
    return find_delivery(work, delivery_id)


def find_delivery(tx: Transaction, delivery_id: int) -> DeliveryView:
    row = tx.execute(DELIVERIES.where(deliveries.c.id == delivery_id)).first()
    if row is None:
        raise NotFound(f"There is no delivery {delivery_id}.")
    return present_delivery(row)


def channel_status(tx: Transaction, channel: str) -> ChannelStatus:
    tx.execute_sql(BY_INDEX_ONLY, {})
    of_channel = deliveries.c.channel == channel
    abandoned = select(func.count()).where(of_channel, IS_ABANDONED, ~IS_TEST_OF_CONTACT)
    attempts = select(deliveries.c.attempts).where(of_channel)
    pending = union_all(*map(attempts.where, (IS_PENDING, IS_PENDING_FOR_PERSON))).subquery()
    counts = tx.execute(
        select(
            func.count().label("pending"),
            func.count().filter(pending.c.attempts > 0).label("failing"),
            abandoned.correlate(None).scalar_subquery().label("abandoned"),
        )
    ).one()
    row = tx.execute(select(channel_health).where(channel_health.c.channel == channel)).first()
    health = Health(**row._asdict()) if row else Health(channel)
    return {
        "pending": counts.pending,
        "failing": counts.failing,
        "abandoned": counts.abandoned,
        "last_error": health.last_error,
        "last_error_at": health.last_error_at,
        "last_delivered_at": health.last_delivered_at,
    }


def failing_channels(work: UnitOfWork) -> list[Health]:
    """The health of each enabled channel whose last attempt failed."""
    failing = select(channel_health).where(channel_health.c.last_error.is_not(None))
    enabled = work.config().enabled_channels
    rows = work.execute(failing.order_by("channel"))
    return [Health(**row._asdict()) for row in rows if row.channel in enabled]


def try_again_now(work: UnitOfWork, channel: str) -> None:
    """End all backoff, because a person believes that the receiver is fixed."""
    for is_pending in (IS_PENDING, IS_PENDING_FOR_PERSON):
        retry_at_once(work, channel, work.now(), is_pending)
    paused = update(contact_health).where(contact_health.c.paused_until.is_not(None))
    work.execute(paused.where(contact_health.c.channel == channel).values(paused_until=None))
    health = update(channel_health).where(channel_health.c.channel == channel)
    waits = dict.fromkeys(("retries_held_until", "first_tries_held_until", "paused_until"))
    if work.execute(health.values(**waits)).rowcount:
        work.wake(WorkerTask.DELIVERIES)


def withdraw_pending(tx: Transaction, channel: str) -> None:
    """For a channel that is turned off. Alert messages resume when it is turned on."""
    is_about_alert = deliveries.c.kind.in_([*FIRING_KINDS, DeliveryKind.RESOLVED])
    _drop_pending(tx, channel, "the channel was turned off", resume_at=case((is_about_alert, NOW)))


def forget_pending(tx: Transaction, channel: str) -> None:
    """For a channel that is deleted. A new channel with the same name inherits nothing."""
    _drop_pending(tx, channel, "the channel was deleted")
    resumable = and_(deliveries.c.resume_at.is_not(None), deliveries.c.channel == channel)
    tx.execute(update(deliveries).where(resumable).values(resume_at=None))


def replay_abandoned(tx: Transaction, channel: str) -> ReplayCounts:
    """Queue a channel's abandoned messages again, except those that are outdated."""
    abandoned = and_(deliveries.c.channel == channel, IS_ABANDONED, ~IS_TEST_OF_CONTACT)
    # Held until the commit, so that no alert resolves between the check and the replay.
    their_alerts = alerts.c.id.in_(select(deliveries.c.alert_id).where(abandoned))
    tx.execute(select(alerts.c.id).where(their_alerts).order_by("id").with_for_update(read=True))
    skipped = finish(
        tx,
        DeliveryState.DROPPED,
        "not replayed: the alert has changed since",
        abandoned,
        is_outdated(),
    )
    reset = update(deliveries).where(abandoned).values(attempts=0, is_overdue=False)
    replayed = tx.execute(reset.returning(deliveries.c.id)).scalars().all()
    requeue(tx, replayed)
    return {"replayed": len(replayed), "skipped": len(skipped)}


def _drop_pending(tx: Transaction, channel: str, reason: str, **more: object) -> None:
    which = (deliveries.c.channel == channel, IS_PENDING)
    more["last_attempt_at"] = ATTEMPTED_IF_LEASED
    if dropped := finish(tx, DeliveryState.DROPPED, reason, *which, **more):
        log.warning("deliveries withdrawn", channel=channel, count=len(dropped), reason=reason)
