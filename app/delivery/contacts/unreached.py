"""Tells the pipeline about pages that have failed, so that it tries the next contact at once."""

from collections.abc import Sequence

from sqlalchemy import select, update

from app.alerts.service import input_about
from app.alerts.unreached import move_on
from app.domain.events.model import Cause
from app.domain.messages.people import Unreached
from app.pipeline.service import LARGEST_BATCH, process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries

_UNREPORTED = (
    select(
        *deliveries.c["id", "alert_id", "event_id", "recipient", "channel", "address", "last_error"]
    )
    .where(deliveries.c.unreached_at.is_not(None), deliveries.c.rerouted_at.is_(None))
    .order_by(deliveries.c.id + 0)
    .limit(LARGEST_BATCH)
    .with_for_update(key_share=True, skip_locked=True)
)


def report_unreached(work: UnitOfWork) -> bool:
    """Reports one batch, each page only once. False if there was none."""
    failed = [Unreached(*row) for row in work.execute(_UNREPORTED)]
    if failed:
        move_on(work, failed)
        _offer_to_fallbacks(work, failed)
        reported = deliveries.c.id.in_([page.delivery_id for page in failed])
        work.execute(update(deliveries).where(reported).values(rerouted_at=NOW))
    return bool(failed)


def _offer_to_fallbacks(work: UnitOfWork, failed: Sequence[Unreached]) -> None:
    config = work.config()
    with_fallback = {name for name, channel in config.channels.items() if channel.fallback}
    if not (failed := [page for page in failed if page.channel in with_fallback]):
        return
    still_open = WHOLE_ALERTS.where(
        alerts.c.id.in_({page.alert_id for page in failed}), alerts.c.resolved_at.is_(None)
    )
    by_id = {alert.id: alert for alert in work.execute(still_open)}
    inputs = [
        input_about(alert, Cause.REROUTED, page.channel, f"for {page.person}: {page.reason}")
        for page in failed
        if (alert := by_id.get(page.alert_id))
    ]
    if inputs:
        process(work, config, inputs)
