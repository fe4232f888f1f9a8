"""Inputs about an open alert, from people and from sweeps.

Each was made from a row read before the key was locked, so each may find that it no longer
applies. It then returns None and leaves no event.
"""

from msgspec.structs import replace

from app.alerts.model import Alert, Ending, is_acknowledged
from app.events.model import RESOLVED, Outcome, encode_event
from app.pipeline.announce import announce, record_announcement
from app.pipeline.fold import Fold
from app.pipeline.model import Input, Receipt
from app.pipeline.resolving import record_ending


def acknowledge(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    if is_acknowledged(alert.acknowledged_at, fold.now):
        return None
    fold.touch(alert)
    alert.acknowledged_at = fold.now
    alert.acknowledged_by = item.by
    alert.acknowledged_note = item.note
    # A person has taken over. An approval stays, since it is theirs to give.
    fold.cancel_jobs_of(alert, "its alert was acknowledged", gated_too=False)
    return fold.record(item, Outcome.RECORDED, _signed("acknowledged", item), alert.id)


def close(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    channels = fold.end(alert, Ending.CLOSED, fold.now)
    return record_ending(fold, _as_resolved(item), alert.id, _signed("closed", item), channels)


def expire(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    if alert.expires_at is None or fold.now < alert.expires_at:
        return None
    if item.event.log is not None:
        # The hour's end is no recovery, so it is not news.
        fold.end(alert, Ending.EXPIRED, fold.now, quietly=True)
        return fold.record(
            _as_resolved(item), Outcome.RECORDED, "expired: its hour is over", alert.id
        )
    channels = fold.end(alert, Ending.EXPIRED, fold.now)
    why = "no resolve follows such a notice" if item.event.one_shot else "it was not sent again"
    return record_ending(fold, _as_resolved(item), alert.id, f"expired: {why}", channels)


def review(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    """Decide again what was withheld."""
    if alert.owed_at is None or item.event.severity != alert.severity:
        return None
    fold.touch(alert)
    if silence := fold.config.silences.covering(item.event, fold.now):
        fold.owe(alert, silence.expires_at)
        return None
    made = announce(fold, item, alert)
    # With many alerts waiting on one budget, a row for each fruitless try would bury the ledger.
    return None if made.is_only_waiting else record_announcement(fold, item, alert, made)


def _signed(verb: str, item: Input) -> str:
    return f"{verb} by {item.by}: {item.note}" if item.note else f"{verb} by {item.by}"


def _as_resolved(item: Input) -> Input:
    event = replace(item.event, status=RESOLVED)
    return replace(item, event=event, body=encode_event(event))
