"""Decides a firing that arrives just after its own resolve.

It may come from a slow replica, or the problem may be back. So it is held for a short time: if
another resolve follows, it came from a replica. Otherwise it reopens the alert.
"""

from app.base.clock import format_moment
from app.decide.batch import BatchDecision
from app.decide.model import Input, Receipt
from app.domain.alerts.episodes import REPLICA_LAG
from app.domain.alerts.model import Resolution
from app.domain.events.model import Outcome

STALE_FIRING = "stale: it began before the resolve that was just received"
NO_RESOLVE_FOLLOWED = "no resolve followed stale event"


def hold_stale_firing(batch: BatchDecision, item: Input, resolution: Resolution) -> Receipt:
    resolution.stale_event_id = batch.event_id
    resolution.stale_started_at = item.event.starts_at
    resolution.recheck_at = resolution.received_at + REPLICA_LAG
    batch.changes.resolutions[item.key] = resolution
    until = format_moment(resolution.recheck_at, batch.now)
    reason = f"{STALE_FIRING}; held until {until}, in case another resolve follows"
    return batch.record(item, Outcome.STALE, reason, resolution.alert_id)


def drop_stale_firing(batch: BatchDecision, resolution: Resolution | None) -> None:
    if resolution is not None and resolution.recheck_at is not None:
        resolution.stale_event_id = resolution.stale_started_at = resolution.recheck_at = None
        batch.changes.resolutions[resolution.key] = resolution


def is_from_earlier_episode(resolve: Input, resolution: Resolution | None) -> bool:
    """Whether the resolve ended before the held firing began, and so says nothing about it."""
    began = resolution.stale_started_at if resolution else None
    ended = resolve.event.ends_at
    return began is not None and ended is not None and ended < began
