"""Decides a resolve from a sender."""

from app.decide.batch import BatchDecision
from app.decide.jobs import withdraw_approvals
from app.decide.model import Input, Receipt
from app.decide.rules import RuleResults, apply_rules
from app.decide.stale_firings import drop_stale_firing, is_from_earlier_episode
from app.domain.alerts import episodes
from app.domain.alerts.flapping import describe_held_resolve
from app.domain.alerts.model import Alert, Ending, Resolution
from app.domain.events.model import Outcome
from app.domain.messages.model import queued_for
from app.domain.sources.model import CHECK_SOURCE, HEARTBEAT_SOURCE, Source


def decide_resolve(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    alert = batch.state.alerts.get(item.key)
    last = batch.state.resolutions.get(item.key)
    if is_from_earlier_episode(item, last):
        return batch.record(item, Outcome.STALE, "stale: it ended before the last firing began")
    drop_stale_firing(batch, last)
    if item.event.overlapped:
        return _decide_overlapped(batch, item, alert, last)
    if alert is None:
        return _decide_without_alert(batch, item, source)
    if reason := _why_stale(batch, item, alert, source):
        return batch.record(item, Outcome.STALE, reason, alert.id)
    # Before anything else: no one wants to approve the restart of a host that came back.
    withdrawals = withdraw_approvals(batch, item)
    remember_resolve(batch, item, alert.id)
    # A silence or an inhibition stops the rules. Channels that got the alert still get its resolve.
    is_silenced = batch.silence_over(item) is not None
    is_suppressed = is_silenced or alert.inhibited_by is not None
    results = None if is_suppressed else apply_rules(batch, item, alert)
    if item.event.is_state_change or source.name in (CHECK_SOURCE, HEARTBEAT_SOURCE):
        # Other senders repeat the text of the firing.
        alert.recovery = item.event.summary or None
    ended_at = episodes.clamped(item.event.ends_at, batch.now)
    channels = batch.end(alert, Ending.RESOLVED, ended_at, results.channels if results else ())
    what_happened = "resolved under a silence" if is_silenced else "resolved"
    return record_ending(batch, item, alert.id, what_happened + withdrawals, channels, results)


def record_ending(
    batch: BatchDecision,
    item: Input,
    alert_id: int,
    what_happened: str,
    channels: list[str],
    results: RuleResults | None = None,
) -> Receipt:
    hold = _describe_hold(batch, item.key)
    if channels:
        result = Outcome.NOTIFIED, f"{what_happened}{hold}; {queued_for(channels)}"
    elif hold:
        result = Outcome.RECORDED, what_happened + hold
    else:
        result = Outcome.RECORDED, f"{what_happened}; the alert had not been sent to any channel"
    if results is None:
        return batch.record(item, *result, alert_id)
    return batch.record(item, *results.outcome_over(*result), alert_id, decisions=results.decisions)


def _describe_hold(batch: BatchDecision, key: str) -> str:
    flaps = batch.state.flaps.get(key)
    if flaps is None or flaps.settles_at is None or not flaps.held_channels:
        return ""
    return f"; flapping, {describe_held_resolve(flaps.held_channels, flaps.settles_at, batch.now)}"


def remember_resolve(batch: BatchDecision, item: Input, alert_id: int | None) -> None:
    ends_at = item.event.ends_at
    batch.state.resolutions[item.key] = batch.changes.resolutions[item.key] = Resolution(
        key=item.key,
        received_at=batch.now,
        # An ending in the future would make every firing before it look stale.
        sender_ended_at=None if ends_at is None else episodes.clamped(ends_at, batch.now),
        alert_id=alert_id,
        anchor_id=batch.event_id,
        anchor_at=batch.now,
    )


def _decide_overlapped(
    batch: BatchDecision, item: Input, alert: Alert | None, last: Resolution | None
) -> Receipt:
    if item.is_repeat and alert is not None:
        return Receipt(alert.anchor_id or alert.id, Outcome.DUPLICATE)
    if item.is_repeat and last is not None:
        return Receipt(last.anchor_id, Outcome.DUPLICATE)
    reason = "stale: the alert is still firing with other values of its ignored labels"
    return batch.record(item, Outcome.STALE, reason, alert.id if alert else None)


def _why_stale(batch: BatchDecision, item: Input, alert: Alert, source: Source) -> str | None:
    if episodes.is_stale_resolve(item.event, alert):
        return "stale: it ended before the open alert began"
    if item.event.may_be_replaced:
        return (
            "stale: the request was full, so the alert may continue in the next one;"
            " it ends if this resolve is sent again"
        )
    # One replica may repeat its resolve for 15 minutes while the other is still firing.
    last = batch.state.resolutions.get(item.key)
    if source.resends and episodes.is_same_resolve(item.event, last):
        return "stale: the alert has fired again since this resolve was first received"
    return None


def _decide_without_alert(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    last = batch.state.resolutions.get(item.key)
    if item.is_repeat and last is not None:
        # Prometheus repeats a resolve for 15 minutes.
        return Receipt(last.anchor_id, Outcome.DUPLICATE)
    if silence := batch.silence_over(item):
        return batch.record_silenced(item, silence, None)
    if last and episodes.is_duplicate_resolve(last, source.dedup_window, batch.now):
        return batch.record_duplicate(item, source, last.anchor_id, last.alert_id)
    if last and episodes.is_same_resolve(item.event, last):
        # A repeated resolve starts a new dedup window. It must not extend the time in which
        # firings count as stale.
        last.anchor_id, last.anchor_at = batch.event_id, batch.now
        batch.changes.resolutions[item.key] = last
    else:
        remember_resolve(batch, item, None)
    return batch.record(item, Outcome.RECORDED, "resolved, but no alert was open")
