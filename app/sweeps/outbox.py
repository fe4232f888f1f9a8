"""Tends the outbox rows that no worker is about to lease, and wakes a worker for the rest."""

from sqlalchemy import select, update

from app.alerts.tables import alerts
from app.outbox.model import DeliveryKind, Urgency
from app.outbox.resuming import MOST_AT_ONCE, resume_withdrawn
from app.outbox.rows import IS_PENDING
from app.outbox.service import forget_pending, withdraw_pending
from app.outbox.summarising import close_summaries
from app.outbox.tables import deliveries
from app.runtime import Wake, Work
from app.sweeps.fence import Pass


def tend_outbox(this_pass: Pass) -> None:
    while this_pass.run(_resume) == MOST_AT_ONCE and this_pass.has_time:
        pass
    this_pass.run(close_summaries)
    this_pass.run(_tend)


def _resume(work: Work) -> int:
    return resume_withdrawn(work, work.config())


def _tend(work: Work) -> None:
    # Read before the configuration, so that a channel created in between is not taken for gone.
    names = work.execute(select(deliveries.c.channel).where(IS_PENDING).distinct()).scalars().all()
    config = work.config()
    for name in names:
        if name not in config.channels:
            # Queued by a request that began just before the channel went away.
            forget_pending(work, name)
        elif name not in config.enabled_channels:
            withdraw_pending(work, name)
        else:
            _demote_ended(work, name)
    if names:
        work.wake(Wake.DELIVERIES)


def _demote_ended(work: Work, channel: str) -> None:
    """A critical that has ended no longer goes before those that fire."""
    ended_at = select(alerts.c.resolved_at).where(alerts.c.id == deliveries.c.alert_id)
    ended = select(deliveries.c.id).where(
        deliveries.c.channel == channel,
        IS_PENDING,
        deliveries.c.urgency == Urgency.TOP,
        deliveries.c.kind == DeliveryKind.FIRED,
        ~deliveries.c.is_summarised,
        ended_at.scalar_subquery().is_not(None),
    )
    if ids := work.execute(ended.with_for_update(key_share=True, skip_locked=True)).scalars().all():
        demoted = update(deliveries).where(deliveries.c.id.in_(ids))
        work.execute(demoted.values(urgency=Urgency.NORMAL, turn_key=None))
