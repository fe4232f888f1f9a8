"""Decides what happens when a flapping condition settles: it stays resolved, or stays firing."""

from datetime import timedelta

from app.base.durations import format_duration
from app.decide.batch import BatchDecision, FollowUp
from app.decide.escalating import set_timers
from app.decide.inhibiting import inhibitor_of
from app.decide.model import Input, Receipt, as_resolved, input_of
from app.decide.paging import stop_paging
from app.decide.resolving import record_ending
from app.domain.alerts.flapping import (
    SETTLES_AFTER,
    STEADY_NOTE,
    FlapState,
    has_inherited_acknowledgement,
)
from app.domain.alerts.model import Alert, is_acknowledged
from app.domain.events.model import Cause, Outcome
from app.domain.messages.model import DeliveryKind, queued_for

_RECHECK_SUPPRESSED_AFTER = timedelta(minutes=1)


def settle(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    flaps = batch.state.flaps.get(item.key)
    if flaps is None or not flaps.is_due(batch.now):
        return None
    if flaps.ended_alert is None:
        return _announce_steady_firing(batch, item, alert, flaps)
    what_happened = f"stopped flapping: it stayed resolved for {format_duration(SETTLES_AFTER)}"
    return release_resolve(batch, item, flaps, what_happened)


def follow_up_between_flaps(
    batch: BatchDecision, item: Input, flaps: FlapState, follow_up: FollowUp
) -> Receipt | None:
    """Apply the input to the alert that ended last. The next flap takes over the result."""
    alert = flaps.ended_alert
    assert alert is not None
    notified = set(alert.notified_rank_by_channel)
    # An ended alert has no timers, so it borrows those that wait for the next flap.
    alert.clocks = flaps.clocks
    receipt = follow_up(batch, item, alert)
    if receipt is not None and flaps.ended_alert is not None:
        batch.touch_flaps(flaps)
        flaps.clocks = alert.clocks
        newly_notified = alert.notified_rank_by_channel.keys() - notified
        flaps.held_channels = sorted({*flaps.held_channels, *newly_notified})
    alert.clocks = alert.escalate_at = alert.unreached_at = None
    return receipt


def release_overdue_resolve(batch: BatchDecision, firing: Input) -> None:
    """Call before a new alert opens, so that a late sweep changes no decision."""
    flaps = batch.state.flaps.get(firing.key)
    if flaps is not None and flaps.ended_alert is not None and flaps.is_due(batch.now):
        settle(batch, input_of(Cause.SETTLED, firing.key, firing.event), flaps.ended_alert)


def release_resolve(
    batch: BatchDecision, item: Input, flaps: FlapState, what_happened: str
) -> Receipt:
    alert = flaps.ended_alert
    assert alert is not None
    channels = [name for name in flaps.held_channels if name in batch.config.channels]
    batch.send(DeliveryKind.RESOLVED, alert, channels)
    channels = sorted({*channels, *batch.tell_people(DeliveryKind.RESOLVED, alert)})
    batch.touch_flaps(flaps)
    flaps.stop()
    if not channels:
        reason = f"{what_happened}; no channel was waiting for its resolve"
        return batch.record(as_resolved(item), Outcome.RECORDED, reason, alert.id)
    return record_ending(batch, as_resolved(item), alert.id, what_happened, channels)


def _announce_steady_firing(
    batch: BatchDecision, item: Input, alert: Alert, flaps: FlapState
) -> Receipt | None:
    batch.touch_flaps(flaps)
    is_suppressed = batch.silence_over(item) or inhibitor_of(batch, item.event, alert)
    if is_suppressed or item.event.severity != alert.severity:
        flaps.settles_at = batch.now + _RECHECK_SUPPRESSED_AFTER
        return None
    flaps.settles_at = None
    batch.touch(alert)
    reasons = [f"it was flapping, and has now fired for {format_duration(SETTLES_AFTER)} unbroken"]
    if has_inherited_acknowledgement(alert):
        # That person accepted short flaps, and may not know that this is now an outage.
        reasons.append(f"the acknowledgement of an earlier flap by {alert.acknowledged_by} ends")
        alert.end_acknowledgement()
        batch.schedule_recheck(alert, batch.now)
    elif is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    elif alert.paging is not None and alert.escalate_at is None:
        # Its escalation is over, and those who were paged were told that they would hear again.
        reasons.append("paging starts again")
        stop_paging(alert)
        set_timers(batch, item.event, alert, [])
    enabled = batch.config.enabled_channels
    channels = batch.read_by_people(alert.notified_rank_by_channel.keys() & enabled.keys())
    if not channels:
        return batch.record(item, Outcome.RECORDED, "; ".join(reasons), alert.id)
    batch.notify(alert, channels, STEADY_NOTE)
    set_timers(batch, item.event, alert, channels)
    reason = "; ".join([*reasons, queued_for(channels)])
    return batch.record(item, Outcome.NOTIFIED, reason, alert.id)
