"""Copies a failing channel's messages to its fallback. Tocsin keeps retrying the originals."""

from datetime import timedelta
from functools import partial

from sqlalchemy import ColumnElement, and_, exists, or_, select, true, update

from app.alerts.service import input_about
from app.decide.follow_ups import fallback_note
from app.delivery.contacts.unreached import report_unreached
from app.delivery.outbox.health import Health
from app.delivery.outbox.resuming import is_outdated
from app.domain.channels.model import Channel
from app.domain.events.model import Cause, event_from
from app.domain.messages.model import (
    FIRING_KINDS,
    DeliveryKind,
    NewDelivery,
    urgency_of,
)
from app.pipeline.service import LARGEST_BATCH, process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.flaps import is_resolve_held
from app.store.outbox import IS_ABANDONED, IS_NOT_HELD, IS_PENDING, enqueue
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.outbox import channel_health, deliveries

# One failure is often temporary, or a request to slow down.
FAILURES_IN_A_ROW = 2
LONGEST_WAIT = timedelta(seconds=30)


def reroute_failing(sweep_run: SweepRun) -> None:
    # A dispatcher does this at once, unless it is killed first.
    sweep_run.repeat(report_unreached)
    channels = sweep_run.run(UnitOfWork.config).enabled_channels
    for channel in channels.values():
        if channel.fallback in channels:
            sweep_run.repeat(partial(_reroute_batch, channel))


def _reroute_batch(channel: Channel, work: UnitOfWork) -> bool:
    of_channel = select(channel_health).where(channel_health.c.channel == channel.name)
    stored = work.execute(of_channel).first()
    health = Health(**stored._asdict()) if stored else Health(channel.name)
    if ("channel", channel.name) in work.config().unreadable:
        health = Health(channel.name, FAILURES_IN_A_ROW, last_error="its settings are not valid")
    elif stored is None:
        return False
    stuck = select(deliveries).where(
        deliveries.c.channel == channel.name,
        or_(IS_PENDING, IS_ABANDONED),
        deliveries.c.recipient == "",
        deliveries.c.rerouted_at.is_(None),
        deliveries.c.alert_id.is_not(None),
        IS_NOT_HELD,
        _is_stuck(health),
    )
    # Adding 0 keeps the planner from walking the primary key.
    rows = work.execute(stuck.order_by(deliveries.c.id + 0).limit(LARGEST_BATCH)).all()
    if not rows:
        return False
    error = health.last_error or rows[0].last_error
    firing = {row.alert_id for row in rows if row.kind in FIRING_KINDS}
    # Resolves first: they are older than any firing of the same key that is still open.
    _copy_resolves(work, channel, [row.id for row in rows], error)
    is_open = or_(alerts.c.resolved_at.is_(None), is_resolve_held(channel.name))
    still_open = WHOLE_ALERTS.where(alerts.c.id.in_(firing), is_open)
    inputs = [
        input_about(alert, Cause.REROUTED, channel.name, error)
        for alert in work.execute(still_open.order_by(alerts.c.id))
    ]
    if inputs:
        process(work, work.config(), inputs)
    offered = update(deliveries).where(deliveries.c.id.in_([row.id for row in rows]))
    work.execute(offered.values(rerouted_at=NOW))
    return len(rows) == LARGEST_BATCH


def _is_stuck(health: Health) -> ColumnElement[bool]:
    if health.is_down and max(health.failures, health.first_try_failures) >= FAILURES_IN_A_ROW:
        return true()
    has_failed = or_(
        ~IS_PENDING, deliveries.c.is_overdue, deliveries.c.attempts >= FAILURES_IN_A_ROW
    )
    has_waited = deliveries.c.queued_at <= NOW - LONGEST_WAIT
    is_held_up = health.is_down or health.paused_until is not None
    return or_(has_failed, has_waited) if is_held_up else has_failed


def _copy_resolves(work: UnitOfWork, channel: Channel, ids: list[int], error: str) -> None:
    """Their alerts have ended, so the pipeline has nothing to decide."""
    config = work.config()
    fallback = config.enabled_channels.get(str(channel.fallback))
    # A paging service that never got the alert has no incident to close.
    if fallback is None or fallback.pages:
        return
    to_fallback = deliveries.alias("its_own")
    was_notified = exists().where(
        to_fallback.c.alert_id == deliveries.c.alert_id,
        to_fallback.c.channel == fallback.name,
        to_fallback.c.address.is_(None),
    )
    wanted = and_(
        deliveries.c.id.in_(ids),
        deliveries.c.kind == DeliveryKind.RESOLVED,
        ~was_notified,
        ~is_outdated(),
    )
    alert = WHOLE_ALERTS.subquery("alert")
    query = select(deliveries, alert.c.body).join(alert, alert.c.id == deliveries.c.alert_id)
    now, copies = work.now(), []
    for row in work.execute(query.where(wanted).order_by(deliveries.c.id)):
        event = event_from(row.body)
        if event.excluded_channel == fallback.name:
            continue
        copy = NewDelivery(fallback.name, row.kind, row.key, row.alert_id, row.event_id)
        copy.name, copy.urgency = event.name, urgency_of(DeliveryKind.RESOLVED, event.severity)
        copy.note = fallback_note(channel.name, error)
        if (group := fallback.group_of(event)) is not None:
            copy.group_key, copy.not_before = group, now + fallback.group_wait
        copies.append(copy)
    if copies:
        enqueue(work, copies)
        work.wake(WorkerTask.DELIVERIES)
