"""Ends alerts whose time has run out, and raises the alarm of watchdogs whose time has."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, func, or_, select

from app.alerts.service import input_about
from app.decide.model import input_of
from app.domain.events.model import Cause, event_from
from app.pipeline.feeding import feed
from app.store.alert_queries import WHOLE_ALERTS
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts, watchdogs
from app.store.tables.sources import listening

# After a break in hearing from it, a sender gets its usual time to repeat itself, up to this.
LONGEST_GRACE = timedelta(minutes=10)

_HEARD_SINCE = select(listening.c.since).scalar_subquery()
_HEARD_UNTIL = select(listening.c.until).scalar_subquery()

Moment = ColumnElement[datetime]


def expire_alerts(sweep_run: SweepRun) -> None:
    # Their posts are being turned away, so their silence proves nothing.
    unheard = sweep_run.run(lambda work: work.config()).out_of_action("source")
    overdue = select(watchdogs).where(
        _has_run_out(watchdogs.c.seen_at, watchdogs.c.due_at), watchdogs.c.source.not_in(unheard)
    )
    feed(sweep_run, overdue, lambda row: input_of(Cause.OVERDUE, row.key, event_from(row.alarm)))

    expired = WHOLE_ALERTS.where(
        _has_run_out(alerts.c.last_seen_at, alerts.c.expires_at),
        ~_sender_is_in_doubt(),
        alerts.c.source.not_in(unheard),
    )
    feed(sweep_run, expired, lambda alert: input_about(alert, Cause.EXPIRED))


def _has_run_out(seen_at: Moment, ends_at: Moment) -> ColumnElement[bool]:
    """Only time in which Tocsin was listening counts."""
    return and_(ends_at <= _HEARD_UNTIL, _HEARD_SINCE + _grace(seen_at, ends_at) <= _HEARD_UNTIL)


def _sender_is_in_doubt() -> ColumnElement[bool]:
    """An alert that a dead sender stopped repeating has not recovered."""
    grace = _grace(alerts.c.last_seen_at, alerts.c.expires_at)
    alarm = alerts.alias("alarm")
    is_missing = exists().where(alarm.c.key == watchdogs.c.key, alarm.c.resolved_at.is_(None))
    # The two were last sent a little apart, so the alert's time can run out first.
    may_be_next = and_(
        watchdogs.c.seen_at < alerts.c.expires_at, watchdogs.c.due_at <= alerts.c.expires_at + grace
    )
    is_just_back = and_(
        alerts.c.last_seen_at < watchdogs.c.armed_at, watchdogs.c.armed_at + grace > _HEARD_UNTIL
    )
    return exists().where(
        watchdogs.c.source == alerts.c.source,
        or_(is_missing, watchdogs.c.due_at <= _HEARD_UNTIL, may_be_next, is_just_back),
    )


def _grace(seen_at: Moment, ends_at: Moment) -> ColumnElement[timedelta]:
    return func.least(ends_at - seen_at, LONGEST_GRACE)
