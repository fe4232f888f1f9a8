"""Whether an event is stale, a duplicate, or the start of a new episode of its alert."""

from datetime import datetime, timedelta

from app.domain.alerts.model import Alert, Resolution
from app.domain.events.model import Event
from app.domain.events.severity import RANK

# How long after a resolve another replica may still be repeating the firing.
REPLICA_LAG = timedelta(minutes=2)


def clamped(moment: datetime | None, now: datetime) -> datetime:
    """The moment, but never later than now."""
    return now if moment is None else min(moment, now)


def is_stale_firing(event: Event, resolution: Resolution | None, now: datetime) -> bool:
    # Compare only the sender's own times, because its clock may differ from ours. A state change
    # is sent only once, so it is never stale: it may be the only notice of an outage.
    if resolution is None or resolution.sender_ended_at is None or event.is_state_change:
        return False
    began_earlier = event.starts_at is not None and event.starts_at < resolution.sender_ended_at
    return began_earlier and now - resolution.received_at < REPLICA_LAG


def is_stale_resolve(event: Event, alert: Alert) -> bool:
    if event.ends_at is None or alert.sender_started_at is None:
        return False
    return event.ends_at < alert.started_at


def starts_new_episode(event: Event, alert: Alert, window: timedelta, now: datetime) -> bool:
    if event.is_state_change and now - alert.fired_at > window:
        return True
    if event.starts_at is None or event.overlapped:
        return False
    # If the sender's clock is ahead, the clamped start moves with each repeat. So check both.
    sender_started_at = alert.sender_started_at or alert.started_at
    return (
        abs(event.starts_at - sender_started_at) > window
        and clamped(event.starts_at, now) - alert.started_at > window
    )


def is_duplicate_firing(event: Event, alert: Alert, window: timedelta, now: datetime) -> bool:
    is_anchored = alert.anchor_at is not None and now - alert.anchor_at < window
    return is_anchored and RANK[event.severity] <= RANK[alert.severity]


def is_duplicate_resolve(resolution: Resolution, window: timedelta, now: datetime) -> bool:
    return now - resolution.anchor_at < window


def is_same_resolve(event: Event, resolution: Resolution | None) -> bool:
    """Whether the sender already reported this ending, or a later one."""
    if resolution is None or resolution.sender_ended_at is None or event.ends_at is None:
        return False
    return event.ends_at <= resolution.sender_ended_at
