"""Resolves expired alerts, and fires an alert for each watchdog that is overdue."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, func, or_, select

from app.alerts.deleted_sources import close_alerts_of_deleted_sources
from app.alerts.service import input_about
from app.decide.model import input_of
from app.domain.events.model import Cause, event_from
from app.pipeline.feeding import feed
from app.store.alert_queries import BODY
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts, sightings, watchdogs
from app.store.tables.sources import listening

# After an outage, a sender gets its usual repeat interval to post again, up to this long.
LONGEST_GRACE = timedelta(minutes=10)

_UP_SINCE = select(listening.c.since).scalar_subquery()
_UP_UNTIL = select(listening.c.until).scalar_subquery()

Moment = ColumnElement[datetime]


def expire_alerts(sweep_run: SweepRun) -> None:
    # Tocsin is rejecting these sources' posts, so a missing repeat proves nothing.
    unreadable_sources = sweep_run.run(lambda work: work.config()).names_without_stand_in("source")
    overdue = select(watchdogs).where(
        _has_expired(watchdogs.c.seen_at, watchdogs.c.due_at),
        watchdogs.c.source.not_in(unreadable_sources),
    )
    feed(sweep_run, overdue, lambda row: input_of(Cause.OVERDUE, row.key, event_from(row.alarm)))

    its_alert = select(alerts.c.id).where(alerts.c.id == sightings.c.alert_id).correlate(sightings)
    may_expire = its_alert.where(~_sender_may_be_down(), alerts.c.source.not_in(unreadable_sources))
    expired = select(
        sightings.c.alert_id.label("id"),
        sightings.c.key,
        its_alert.with_only_columns(BODY).scalar_subquery().label("body"),
    ).where(
        _has_expired(sightings.c.last_seen_at, sightings.c.expires_at),
        # OFFSET keeps it a lookup for each expired alert, whatever the statistics say.
        may_expire.offset(0).exists(),
    )
    feed(sweep_run, expired, lambda alert: input_about(alert, Cause.EXPIRED))
    close_alerts_of_deleted_sources(sweep_run)


def _has_expired(seen_at: Moment, ends_at: Moment) -> ColumnElement[bool]:
    """Time during which Tocsin could not receive posts does not count."""
    return and_(ends_at <= _UP_UNTIL, _UP_SINCE + _grace(seen_at, ends_at) <= _UP_UNTIL)


def _sender_may_be_down() -> ColumnElement[bool]:
    """An alert must not expire just because its sender is down."""
    grace = _grace(sightings.c.last_seen_at, sightings.c.expires_at)
    alarm = alerts.alias("alarm")
    is_missing = exists().where(alarm.c.key == watchdogs.c.key, alarm.c.resolved_at.is_(None))
    # The alert and the watchdog are sent at different moments, so the alert can expire first.
    may_be_next = and_(
        watchdogs.c.seen_at < sightings.c.expires_at,
        watchdogs.c.due_at <= sightings.c.expires_at + grace,
    )
    is_just_back = and_(
        sightings.c.last_seen_at < watchdogs.c.armed_at, watchdogs.c.armed_at + grace > _UP_UNTIL
    )
    return (
        exists()
        .where(
            watchdogs.c.source == alerts.c.source,
            or_(is_missing, watchdogs.c.due_at <= _UP_UNTIL, may_be_next, is_just_back),
        )
        .correlate_except(watchdogs)
    )


def _grace(seen_at: Moment, ends_at: Moment) -> ColumnElement[timedelta]:
    return func.least(ends_at - seen_at, LONGEST_GRACE)
