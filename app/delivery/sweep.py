"""Resumes, withdraws and reprioritises outbox rows, and wakes a worker for the pending ones."""

from sqlalchemy import delete, exists, select, update

from app.alerts.service import input_about
from app.delivery.contacts.sweep import tidy_contacts
from app.delivery.outbox.resuming import MOST_AT_ONCE, resume_withdrawn
from app.delivery.outbox.summarising import close_summaries
from app.delivery.service import forget_pending, withdraw_pending
from app.domain.events.model import FIRING, Cause
from app.domain.messages.model import DeliveryKind, Urgency
from app.pipeline.service import LARGEST_BATCH, process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.flaps import ended_at_for
from app.store.outbox import IS_PENDING
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.outbox import channels_off, deliveries


def sweep_outbox(sweep_run: SweepRun) -> None:
    # First, so that an alert which fires again replaces its old, unsent resolve.
    sweep_run.repeat(_catch_up)
    sweep_run.repeat(lambda work: _resume(work) == MOST_AT_ONCE)
    sweep_run.run(close_summaries)
    sweep_run.run(_check_pending)
    sweep_run.run(tidy_contacts)


def _catch_up(work: UnitOfWork) -> bool:
    """Sends a re-enabled channel one batch of the alerts that changed while it was off."""
    config = work.config()
    is_on = channels_off.c.channel.in_(config.enabled_channels)
    if (off := work.execute(select(channels_off).where(is_on).limit(1)).first()) is None:
        return False
    has_changed = exists().where(
        events.c.alert_id == alerts.c.id, events.c.received_at >= off.since
    )
    missed = WHOLE_ALERTS.where(
        alerts.c.state == FIRING, alerts.c.id > off.caught_up_to, has_changed
    )
    rows = work.execute(missed.order_by(alerts.c.id).limit(LARGEST_BATCH)).all()
    this_channel = channels_off.c.channel == off.channel
    if rows:
        process(work, config, [input_about(row, Cause.ENABLED, off.channel) for row in rows])
        work.execute(update(channels_off).where(this_channel).values(caught_up_to=rows[-1].id))
    else:
        work.execute(delete(channels_off).where(this_channel))
    return True


def _resume(work: UnitOfWork) -> int:
    return resume_withdrawn(work, work.config())


def _check_pending(work: UnitOfWork) -> None:
    # Read before the configuration, so that a channel created in between is not seen as deleted.
    names = work.execute(select(deliveries.c.channel).where(IS_PENDING).distinct()).scalars().all()
    config = work.config()
    for name in names:
        if name not in config.channels:
            # Queued by a request that began just before the channel went away.
            forget_pending(work, name)
        elif name not in config.enabled_channels:
            withdraw_pending(work, name)
        else:
            _lower_urgency_of_resolved(work, name)
    if names:
        work.wake(WorkerTask.DELIVERIES)


def _lower_urgency_of_resolved(work: UnitOfWork, channel: str) -> None:
    """A resolved critical alert no longer goes before those that still fire."""
    ended_at = ended_at_for(deliveries.c.alert_id, channel)
    ended = select(deliveries.c.id).where(
        deliveries.c.channel == channel,
        IS_PENDING,
        deliveries.c.urgency == Urgency.TOP,
        deliveries.c.kind == DeliveryKind.FIRED,
        ~deliveries.c.is_summarised,
        ended_at.is_not(None),
    )
    if ids := work.execute(ended.with_for_update(key_share=True, skip_locked=True)).scalars().all():
        demoted = update(deliveries).where(deliveries.c.id.in_(ids))
        work.execute(demoted.values(urgency=Urgency.NORMAL, turn_key=None))
