"""Decides what a sweep does to an open alert.

The alert was read before its key was locked, so it may have changed since. A function that finds
that its input no longer applies returns None, and records no event.
"""

from app.decide.batch import BatchDecision
from app.decide.escalating import send_what_is_due, set_timers
from app.decide.holding import release_at_expiry
from app.decide.inhibiting import inhibitor_of
from app.decide.model import Input, Receipt, as_resolved
from app.decide.notifying import announce, record_announcement
from app.decide.paging import Sent, not_reached, stop_paging
from app.decide.resolving import record_ending
from app.domain.alerts.model import (
    ACKNOWLEDGEMENT_LASTS,
    NOT_NOTIFIED,
    Alert,
    Ending,
    is_acknowledged,
)
from app.domain.events.model import FIRING, Outcome
from app.domain.events.severity import RANK
from app.domain.messages.model import DeliveryKind, queued_for

_LOG_ALERT_EXPIRED = "a log alert lasts until the end of its hour"


def expire(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    if alert.expires_at is None or batch.now < alert.expires_at:
        return None
    if alert.hold is not None and alert.hold.is_on(batch.now):
        return release_at_expiry(batch, item, alert, alert.hold)
    if alert.open_until is not None and batch.now < alert.open_until:
        return None
    channels = batch.end(alert, Ending.EXPIRED, batch.now)
    if item.event.log is not None and not channels:
        reason = f"expired: {_LOG_ALERT_EXPIRED}"
        return batch.record(as_resolved(item), Outcome.RECORDED, reason, alert.id)
    if item.event.log is not None:
        why = _LOG_ALERT_EXPIRED
    elif item.event.one_shot:
        why = "this kind of alert is never resolved by its sender"
    else:
        why = "it was not sent again"
    return record_ending(batch, as_resolved(item), alert.id, f"expired: {why}", channels)


def review(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """Decide again an alert that a silence, an inhibition or a guardrail held back."""
    if alert.recheck_revision is None or item.event.severity != alert.severity:
        return None
    if is_suppressed(batch, item, alert):
        return None
    announcement = announce(batch, item, alert)
    # Many alerts may wait for one budget, so a try that changes nothing is not recorded.
    if announcement.is_only_waiting:
        return None
    return record_announcement(batch, item, alert, announcement)


def escalate(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    is_due = alert.escalate_at is not None and alert.escalate_at <= batch.now
    if not is_due or item.event.severity != alert.severity:
        return None
    if is_suppressed(batch, item, alert):
        # The review that follows sets the timers again.
        alert.escalate_at = None
        return None
    if alert.acknowledged_at is not None and is_acknowledged(alert.acknowledged_at, batch.now):
        alert.escalate_at = alert.acknowledged_at + ACKNOWLEDGEMENT_LASTS
        return None
    return _record_sent(batch, item, alert, send_what_is_due(batch, item.event, alert))


def move_on(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """Start the next contact or step, because the page `item.unreached` has failed."""
    failed = item.unreached
    if failed is None or alert.paging is None:
        return None
    if not alert.paging.note_failure(
        failed.person, failed.channel, failed.address, failed.event_id
    ):
        return None
    sent = Sent([not_reached(failed.person, failed.channel, failed.reason)])
    batch.touch(alert)
    if item.event.severity != alert.severity:
        # The alert has changed since it was read. The sweep reads it again.
        alert.escalate_at = batch.now
    elif alert.state != FIRING and batch.silence_over(item):
        stop_paging(alert)
    elif alert.state != FIRING or not is_suppressed(batch, item, alert):
        send_what_is_due(batch, item.event, alert, sent=sent)
    return _record_sent(batch, item, alert, sent)


def replan(batch: BatchDecision, item: Input, alert: Alert) -> None:
    """Set the timers again after an edit. The sweep then sends what is due."""
    is_held = batch.silence_over(item) or inhibitor_of(batch, item.event, alert)
    is_taken = is_acknowledged(alert.acknowledged_at, batch.now)
    if is_held or is_taken or item.event.severity != alert.severity:
        return
    before = alert.escalate_at, dict(alert.clocks or {}), alert.unreached_at
    set_timers(batch, item.event, alert, [])
    if before != (alert.escalate_at, alert.clocks or {}, alert.unreached_at):
        batch.touch(alert)


def _record_sent(batch: BatchDecision, item: Input, alert: Alert, sent: Sent) -> Receipt | None:
    if channels := sent.all_channels:
        reason = "; ".join([*sent.reasons, queued_for(channels)])
        return batch.record(item, Outcome.NOTIFIED, reason, alert.id)
    if sent.reasons:
        return batch.record(item, Outcome.RECORDED, "; ".join(sent.reasons), alert.id)
    return None


def remind_after_silence(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """Remind the channels that had the alert before a silence. `review` notifies the others."""
    rank, enabled = RANK[alert.severity], batch.config.enabled_channels
    channels = sorted(
        name
        for name, sent in alert.notified_rank_by_channel.items()
        if sent >= rank and name in enabled
    )
    if not (channels or alert.paging) or is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    silence = batch.silence_over(item)
    if silence is not None and not silence.is_maintenance:
        # The reminder is sent when that other silence ends.
        return None
    batch.touch(alert)
    batch.send(
        DeliveryKind.REMINDER, alert, channels, "Still firing now that its silence has ended."
    )
    sent = Sent(channels=channels)
    if alert.paging is None:
        set_timers(batch, item.event, alert, channels)
    elif not is_suppressed(batch, item, alert):
        stop_paging(alert)
        send_what_is_due(batch, item.event, alert, sent=sent, leave_overdue=True)
    if channels or sent.reasons:
        sent.reasons.insert(0, "its silence ended and it is still firing")
    return _record_sent(batch, item, alert, sent)


def take_reading(batch: BatchDecision, item: Input) -> None:
    """Store a monitor's latest value, summary and threshold, for later messages to show."""
    if alert := batch.state.alerts.get(item.key):
        batch.update_body(alert, item)


def catch_up(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """Send the alert to the channel `item.by`, which was turned off when the alert fired."""
    name, rank = item.by, RANK[alert.severity]
    is_notified = (
        alert.notified_rank_by_channel.get(name, NOT_NOTIFIED) >= rank
        or name == item.event.excluded_channel
    )
    if (
        is_notified
        or name not in batch.config.enabled_channels
        or item.event.severity != alert.severity
    ):
        return None
    rules = [rule for rule, _ in item.matches(batch.config.rules) if name in rule.channels]
    rules = [rule for rule in rules if rule.is_live]
    is_routed = name in batch.config.router.matching_channels(item.event)
    if not (is_routed or rules) or is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    if is_suppressed(batch, item, alert):
        return None
    if not is_routed and all(
        alert.acted_rank_by_rule.get(rule.account, NOT_NOTIFIED) < rank for rule in rules
    ):
        # Only rules choose this channel, and they must pass their guardrails first.
        batch.schedule_recheck(alert, batch.now)
        return None
    batch.notify(alert, [name], "Sent now that this channel is turned on again.")
    set_timers(batch, item.event, alert, [name])
    reason = f"{name} is turned on again; {queued_for([name])}"
    return batch.record(item, Outcome.NOTIFIED, reason, alert.id)


def reroute(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """Send the alert to the fallback of channel `item.by`, whose last error is `item.note`."""
    failing = batch.config.channels.get(item.by)
    name = failing and failing.fallback
    if not name or name not in batch.config.enabled_channels or name == item.event.excluded_channel:
        return None
    is_notified = alert.notified_rank_by_channel.get(name, NOT_NOTIFIED) >= RANK[alert.severity]
    if is_notified or is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    # Silences and inhibitions are not checked: the message was queued before they began.
    batch.touch(alert)
    batch.notify(alert, [name], fallback_note(item.by, item.note))
    set_timers(batch, item.event, alert, [name])
    reason = f"{item.by} is failing ({item.note}), so its fallback takes over; {queued_for([name])}"
    return batch.record(item, Outcome.NOTIFIED, reason, alert.id)


def fallback_note(failing: str, error: str) -> str:
    return f"Sent here because channel {failing} is failing ({error})."


def is_suppressed(batch: BatchDecision, item: Input, alert: Alert) -> bool:
    """Whether the alert is silenced or inhibited. If it is, this schedules its recheck.

    Paging then starts again from its first step, so that the end does not wake everyone at once.
    """
    batch.touch(alert)
    if silence := batch.silence_over(item):
        batch.schedule_recheck(alert, silence.expires_at)
    elif inhibitor := inhibitor_of(batch, item.event, alert):
        batch.recheck_after_inhibitor(alert, inhibitor)
    else:
        return False
    stop_paging(alert)
    return True
