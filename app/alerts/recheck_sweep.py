"""Decides suppressed alerts again once a silence, inhibition, guardrail or flapping may be over."""

from sqlalchemy import any_, delete, exists, func, or_, select, tuple_

from app.alerts.service import input_about
from app.decide.model import input_of
from app.domain.events.model import Cause, event_from
from app.pipeline.feeding import feed
from app.pipeline.service import LARGEST_BATCH, process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts, flaps, inhibitors, resolutions
from app.store.tables.config import config_head
from app.store.tables.events import events
from app.store.tables.jobs import jobs
from app.store.tables.outbox import deliveries
from app.store.tables.silences import silenced_alerts, silences
from app.store.threads import show_change

_STALE_FIRINGS = select(
    resolutions.c.stale_event_id,
    resolutions.c.key,
    select(events.c.body).where(events.c.id == resolutions.c.stale_event_id).label("body"),
).where(resolutions.c.recheck_at <= select(NOW).scalar_subquery())

_SETTLED_IDS = select(flaps.c.alert_id).where(
    flaps.c.flap_id.is_not(None), flaps.c.settles_at <= select(NOW).scalar_subquery()
)
_SETTLED_FLAPS = WHOLE_ALERTS.where(alerts.c.id == any_(func.array(_SETTLED_IDS.scalar_subquery())))

# Alerts with fewer jobs go first. Otherwise the oldest would take every turn of a shared cooldown.
_JOBS_FROM_RULES = (
    select(func.count())
    .where(
        jobs.c.alert_id == alerts.c.id,
        jobs.c.rule.is_not(None),
        jobs.c.person.is_(None),
        jobs.c.run_id.is_(None),
    )
    .correlate(alerts)
    .scalar_subquery()
)


def recheck_suppressed(sweep_run: SweepRun) -> None:
    sweep_run.repeat(_remind_after_silences)
    feed(sweep_run, _SETTLED_FLAPS, lambda alert: input_about(alert, Cause.SETTLED))
    is_due = alerts.c.owed_at <= select(NOW).scalar_subquery()
    # A silence may have been ended early, or a guardrail loosened.
    has_config_changed = alerts.c.owed_revision < select(config_head.c.revision).scalar_subquery()
    inhibitor = alerts.alias("holder")
    is_still_inhibited = exists().where(
        inhibitors.c.token == alerts.c.inhibition_token,
        inhibitors.c.alert_id == alerts.c.inhibited_by,
        inhibitor.c.id == inhibitors.c.alert_id,
        inhibitor.c.resolved_at.is_(None),
    )
    for is_suppressed, may_have_changed in (
        (alerts.c.owed_at.is_not(None), is_due),
        (alerts.c.inhibited_by.is_not(None), ~is_still_inhibited),
    ):
        query = WHOLE_ALERTS.where(is_suppressed, or_(may_have_changed, has_config_changed))
        feed(
            sweep_run,
            query,
            lambda alert: input_about(alert, Cause.REVIEWED),
            first_by=[_JOBS_FROM_RULES],
        )
    feed(
        sweep_run,
        _STALE_FIRINGS,
        lambda row: input_of(Cause.REVIEWED, row.key, event_from(row.body)),
    )


def _remind_after_silences(work: UnitOfWork) -> bool:
    """Returns whether there may be more."""
    ended = select(silences.c.id).where(
        silences.c.window.is_(None), silences.c.expires_at <= select(NOW).scalar_subquery()
    )
    has_ended = silenced_alerts.c.silence_id == any_(func.array(ended.scalar_subquery()))
    query = select(silenced_alerts).where(has_ended)
    pairs = [tuple(row) for row in work.execute(query.limit(LARGEST_BATCH))]
    if not pairs:
        return False
    in_batch = tuple_(*silenced_alerts.c).in_(pairs)
    has_been_sent_since = exists().where(
        deliveries.c.alert_id == alerts.c.id,
        deliveries.c.created_at >= silences.c.expires_at,
        deliveries.c.created_at > silences.c.starts_at,
    )
    was_silenced = exists().where(
        in_batch,
        silenced_alerts.c.alert_id == alerts.c.id,
        silences.c.id == silenced_alerts.c.silence_id,
        alerts.c.fired_at <= silences.c.starts_at,
        # A silence that was ended before it started never silenced anything.
        silences.c.starts_at <= silences.c.expires_at,
        ~has_been_sent_since.correlate_except(deliveries),
    )
    due = WHOLE_ALERTS.where(alerts.c.id.in_([alert_id for _, alert_id in pairs]), was_silenced)
    rows = work.execute(due.order_by(alerts.c.id))
    if inputs := [input_about(row, Cause.UNSILENCED) for row in rows if row.resolved_at is None]:
        process(work, work.config(), inputs)
    show_change(work, work.config(), [alert_id for _, alert_id in pairs])
    work.execute(delete(silenced_alerts).where(in_batch))
    return len(pairs) == LARGEST_BATCH
