"""Ends the outbox rows that no worker will ever lease, and wakes a worker for the rest."""

from sqlalchemy import select

from app.channels.service import drop_pending
from app.outbox.model import DeliveryState
from app.outbox.retry import LAST_ATTEMPT_WITHIN
from app.outbox.service import IS_PENDING, finish
from app.outbox.settling import log_abandoned
from app.outbox.tables import deliveries
from app.runtime import Wake, Work
from app.sweeps.fence import Pass

_TOO_OLD = "not sent: too old by the time a worker could try"


def tend_outbox(this_pass: Pass) -> None:
    this_pass.run(_tend)


def _tend(work: Work) -> None:
    waiting = select(deliveries.c.channel).where(deliveries.c.finished_at.is_(None)).distinct()
    # Read before the configuration, so that a channel created in between is not taken for gone.
    names = work.execute(waiting).scalars().all()
    config, now = work.config(), work.now()
    for name in names:
        channel = config.enabled_channels.get(name)
        if channel is None:
            # Queued by a request that began just before the channel went away.
            drop_pending(work, name)
            continue
        is_too_old = deliveries.c.queued_at <= now - channel.retry.window - LAST_ATTEMPT_WITHIN
        which = (deliveries.c.channel == name, IS_PENDING, is_too_old)
        for delivery_id in finish(work, DeliveryState.ABANDONED, _TOO_OLD, *which):
            log_abandoned(delivery_id, name, channel.retry, _TOO_OLD)
    if names:
        work.wake(Wake.DELIVERIES)
