"""Deciding a firing event: staleness, episode, silence, dedup, then who is told."""

from datetime import datetime

import msgspec

from app.alerts import episodes
from app.alerts.model import ONE_SHOT_LASTS, OWED_AGAIN, RESENT_ALERT_LASTS, Alert, Ending
from app.events.model import Cause, Outcome
from app.events.severity import RANK
from app.inhibitions.holders import Inhibitor
from app.pipeline.announce import announce, record_announcement
from app.pipeline.fold import Fold, digest_of
from app.pipeline.inhibiting import inhibitor_of, record_inhibited
from app.pipeline.model import Input, Receipt
from app.silences.model import Silence
from app.sources.model import Source


def decide_firing(fold: Fold, item: Input, source: Source) -> Receipt:
    event, now = item.event, fold.now
    resolution = fold.state.resolutions.get(item.key)
    if resolution is not None and episodes.is_stale_firing(event, resolution, now):
        reason = "stale: it began before the resolve that was just received"
        return fold.record(item, Outcome.STALE, reason, resolution.alert_id)

    alert = _open_episode(fold, item, source)
    anchor_id = None
    if alert is None:
        alert = fold.open(item)
    else:
        anchor_id = _anchor_repeated(fold, item, alert, source)
        _count_repeat(fold, alert)
        if anchor_id is None:
            _refresh(alert, item, source)
            fold.note_matches(alert, item)
    alert.expires_at = _expiry(item, source, now)

    # Silence comes first, so that a muted alert spends no budget.
    if silence := fold.silence_over(item):
        return _hold(fold, item, alert, source, silence)
    if inhibitor := inhibitor_of(fold, event, alert):
        return _inhibit(fold, item, alert, source, inhibitor)
    if anchor_id is not None:
        is_thin = alert.digest == digest_of(item.body)
        return fold.record_duplicate(item, source, anchor_id, alert.id, is_thin=is_thin)
    return record_announcement(fold, item, alert, announce(fold, item, alert))


def _hold(fold: Fold, item: Input, alert: Alert, source: Source, silence: Silence) -> Receipt:
    """A silenced event anchors no window, except to spare the ledger a resend each minute."""
    if alert.anchor_id is None:
        fold.owe(alert, silence.expires_at)
        if source.resends:
            fold.anchor(alert)
    elif source.resends and alert.owed_at == silence.expires_at:
        return Receipt(alert.anchor_id, Outcome.SILENCED)
    return fold.record_silenced(item, silence, alert.id)


def _inhibit(
    fold: Fold, item: Input, alert: Alert, source: Source, inhibitor: Inhibitor
) -> Receipt:
    """As under a silence, only a resend is spared its row."""
    if source.resends and alert.anchor_id is not None and alert.inhibited_by is not None:
        return Receipt(alert.anchor_id, Outcome.INHIBITED)
    fold.owe_after(alert, inhibitor)
    if source.resends and alert.anchor_id is None:
        fold.anchor(alert)
    return record_inhibited(fold, item, alert, inhibitor)


def _anchor_repeated(fold: Fold, item: Input, alert: Alert, source: Source) -> int | None:
    """The anchor that this event duplicates, if it does."""
    if source.resends and alert.owed_at is not None:
        may_have_lifted = alert.owed_at <= fold.now or alert.owed_revision != fold.config.revision
        if may_have_lifted:
            return None
    is_duplicate = episodes.is_duplicate_firing(item.event, alert, source.dedup_window, fold.now)
    return alert.anchor_id if is_duplicate else None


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
    if RANK[event.severity] > RANK[alert.severity] and alert.acknowledged_at is not None:
        alert.clocks = None
        alert.acknowledged_at = alert.acknowledged_by = alert.acknowledged_note = None
    # After a fall in severity, the next rise is news again.
    ceiling = OWED_AGAIN if source.repeats_notify else RANK[event.severity]
    alert.told = _capped(alert.told, ceiling)
    alert.acted = _capped(alert.acted, ceiling)
    alert.severity = event.severity
    alert.name, alert.host = event.name, event.host
    alert.anchor_id = alert.anchor_at = None
    if (digest := digest_of(item.body)) != alert.digest:
        alert.body, alert.digest = msgspec.Raw(item.body), digest


def _capped(ranks: dict[str, int], ceiling: int) -> dict[str, int]:
    return {name: min(rank, ceiling) for name, rank in ranks.items()}


def _expiry(item: Input, source: Source, now: datetime) -> datetime | None:
    if item.cause is Cause.OVERDUE:
        # Only the watchdog's return, or a person, ends its alarm.
        return None
    if item.event.one_shot:
        return now + ONE_SHOT_LASTS
    if source.resends:
        return item.event.ends_at or now + (source.resolve_after or RESENT_ALERT_LASTS)
    return None if source.resolve_after is None else now + source.resolve_after
