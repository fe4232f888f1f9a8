"""Reminds channels of the alerts that still fire when a person's silence ends."""

from sqlalchemy import delete, exists, select, tuple_

from app.alerts.service import input_about
from app.domain.events.model import Cause
from app.pipeline.service import LARGEST_BATCH, process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries
from app.store.tables.silences import silenced_alerts, silences


def remind_after_silences(sweep_run: SweepRun) -> bool:
    """Returns False if the sweep ran out of time first."""
    while sweep_run.has_time:
        if sweep_run.run(_remind_batch):
            return True
    return False


def _remind_batch(work: UnitOfWork) -> bool:
    ended = select(silences.c.id).where(
        silences.c.window.is_(None), silences.c.expires_at <= select(NOW).scalar_subquery()
    )
    query = select(silenced_alerts).where(silenced_alerts.c.silence_id.in_(ended))
    pairs = [tuple(row) for row in work.execute(query.limit(LARGEST_BATCH))]
    if not pairs:
        return True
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
    work.execute(delete(silenced_alerts).where(in_batch))
    return len(pairs) < LARGEST_BATCH
