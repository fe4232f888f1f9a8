"""Deciding a sender's resolve."""

from app.alerts import episodes
from app.alerts.model import Ending, Resolution
from app.events.model import Outcome
from app.pipeline.fold import Fold
from app.pipeline.model import Input, Receipt
from app.sources.model import Source


def decide_resolve(fold: Fold, item: Input, source: Source) -> Receipt:
    alert = fold.state.alerts.get(item.key)
    if alert is None:
        return _decide_without_alert(fold, item, source)
    if episodes.is_stale_resolve(item.event, alert):
        reason = "stale: it ended before the open alert began"
        return fold.record(item, Outcome.STALE, reason, alert.id)
    remember_resolve(fold, item, alert.id)
    channels = fold.end(alert, Ending.RESOLVED, episodes.clamped(item.event.ends_at, fold.now))
    return record_ending(fold, item, alert.id, "resolved", channels)


def record_ending(
    fold: Fold, item: Input, alert_id: int, what_happened: str, channels: list[str]
) -> Receipt:
    if channels:
        reason = f"{what_happened}; sent to {', '.join(channels)}"
        return fold.record(item, Outcome.NOTIFIED, reason, alert_id)
    reason = f"{what_happened}; no channel had heard of it"
    return fold.record(item, Outcome.RECORDED, reason, alert_id)


def remember_resolve(fold: Fold, item: Input, alert_id: int | None) -> None:
    ends_at = item.event.ends_at
    fold.state.resolutions[item.key] = fold.changes.resolutions[item.key] = Resolution(
        key=item.key,
        received_at=fold.now,
        # An ending in the future would make every firing before it look stale.
        sender_ended_at=None if ends_at is None else episodes.clamped(ends_at, fold.now),
        alert_id=alert_id,
        anchor_id=fold.event_id,
        anchor_at=fold.now,
    )


def _decide_without_alert(fold: Fold, item: Input, source: Source) -> Receipt:
    last = fold.state.resolutions.get(item.key)
    if silence := fold.config.silences.covering(item.event, fold.now):
        return fold.record_silenced(item, silence, None)
    if last and episodes.is_duplicate_resolve(last, source.dedup_window, fold.now):
        return fold.record_duplicate(item, last.anchor_id, source.dedup_window, last.alert_id)
    if last and episodes.is_same_resolve(item.event, last):
        # An echo anchors the next window, but does not make later firings stale for longer.
        last.anchor_id, last.anchor_at = fold.event_id, fold.now
        fold.changes.resolutions[item.key] = last
    else:
        remember_resolve(fold, item, None)
    return fold.record(item, Outcome.RECORDED, "resolved, but no alert was open")
