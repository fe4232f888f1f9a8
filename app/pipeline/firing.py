"""Deciding a firing event: staleness, episode, silence, dedup, then who is told."""

from datetime import datetime

import msgspec

from app.alerts import episodes
from app.alerts.model import ONE_SHOT_LASTS, OWED_AGAIN, Alert, Ending
from app.events.model import Event, Outcome
from app.events.severity import RANK
from app.pipeline.announce import announce
from app.pipeline.fold import Fold, digest_of
from app.pipeline.model import Input, Receipt
from app.sources.model import Source


def decide_firing(fold: Fold, item: Input, source: Source) -> Receipt:
    event, now = item.event, fold.now
    resolution = fold.state.resolutions.get(item.key)
    if resolution is not None and episodes.is_stale_firing(event, resolution, now):
        reason = "stale: it began before the resolve that was just received"
        return fold.record(item, Outcome.STALE, reason, resolution.alert_id)

    alert = _open_episode(fold, item, source)
    is_duplicate = False
    if alert is None:
        alert = fold.open(item)
    else:
        is_duplicate = episodes.is_duplicate_firing(event, alert, source.dedup_window, now)
        _count_repeat(fold, alert)
        if not is_duplicate:
            _refresh(alert, item, source)
    alert.expires_at = _expiry(event, source, now)

    # Silence comes first, so that a muted alert anchors no window and spends no budget.
    if silence := fold.config.silences.covering(event, now):
        if not is_duplicate:
            fold.owe(alert, silence.expires_at)
        return fold.record_silenced(item, silence, alert.id)
    if is_duplicate and alert.anchor_id is not None:
        is_thin = alert.digest == digest_of(item.body)
        return fold.record_duplicate(
            item, alert.anchor_id, source.dedup_window, alert.id, is_thin=is_thin
        )
    return announce(fold, item, alert)


def _open_episode(fold: Fold, item: Input, source: Source) -> Alert | None:
    """The alert that this event belongs to. One whose resolve was lost is ended first."""
    alert = fold.state.alerts.get(item.key)
    if alert and episodes.starts_new_episode(item.event, alert, source.dedup_window, fold.now):
        fold.end(alert, Ending.SUPERSEDED, episodes.clamped(item.event.starts_at, fold.now))
        return None
    return alert


def _count_repeat(fold: Fold, alert: Alert) -> None:
    fold.touch(alert)
    alert.repeats += 1
    alert.last_seen_at = fold.now


def _refresh(alert: Alert, item: Input, source: Source) -> None:
    event = item.event
    if RANK[event.severity] > RANK[alert.severity]:
        alert.acknowledged_at = alert.acknowledged_by = alert.acknowledged_note = None
    # After a fall in severity, the next rise is news again.
    ceiling = OWED_AGAIN if source.repeats_notify else RANK[event.severity]
    alert.told = {channel: min(rank, ceiling) for channel, rank in alert.told.items()}
    alert.severity = event.severity
    alert.host = event.host
    alert.anchor_id = alert.anchor_at = None
    if (digest := digest_of(item.body)) != alert.digest:
        alert.body, alert.digest = msgspec.Raw(item.body), digest


def _expiry(event: Event, source: Source, now: datetime) -> datetime | None:
    if event.one_shot:
        return now + ONE_SHOT_LASTS
    return None if source.resolve_after is None else now + source.resolve_after
