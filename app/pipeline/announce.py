"""Choosing who hears about a firing alert that nothing has swallowed."""

from app.alerts.model import OWED_AGAIN, Alert, is_acknowledged
from app.events.model import Event, Outcome
from app.events.severity import RANK
from app.outbox.model import DeliveryKind
from app.pipeline.fold import Fold
from app.pipeline.model import Input, Receipt


def announce(fold: Fold, item: Input, alert: Alert) -> Receipt:
    event = item.event
    alert.anchor_id, alert.anchor_at = fold.event_id, fold.now
    fold.owe(alert, None)
    if is_acknowledged(alert.acknowledged_at, fold.now):
        reason = f"acknowledged by {alert.acknowledged_by}, so no one is told again"
        return fold.record(item, Outcome.RECORDED, reason, alert.id)

    rank = RANK[event.severity]
    chosen = [] if event.quiet else fold.config.channels_by_severity[event.severity]
    channels = [name for name in chosen if alert.told.get(name, OWED_AGAIN) < rank]
    if not channels:
        return fold.record(item, Outcome.RECORDED, _why_no_one(event, chosen), alert.id)
    alert.told.update(dict.fromkeys(channels, rank))
    fold.send(DeliveryKind.FIRED, alert, channels)
    return fold.record(item, Outcome.NOTIFIED, f"sent to {', '.join(channels)}", alert.id)


def _why_no_one(event: Event, chosen: list[str]) -> str:
    if chosen:
        return f"still firing; already sent to {', '.join(chosen)}"
    if event.quiet:
        return "severity none reaches a channel only by a rule"
    return f"no channel hears {event.severity} alerts"
