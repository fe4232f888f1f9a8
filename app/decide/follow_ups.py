"""Inputs about an open alert, from people and from sweeps.

Each was made from a row read before the key was locked, so each may find that it no longer
applies. It then returns None and leaves no event.
"""

from msgspec.structs import replace

from app.decide.announce import announce, record_announcement
from app.decide.batch import Fold
from app.decide.escalating import pause_timers, send_what_is_due, set_timers
from app.decide.inhibiting import inhibitor_of
from app.decide.log_lines import keep_closed_for_its_hour
from app.decide.model import Input, Receipt
from app.decide.resolving import record_ending
from app.domain.alerts.model import (
    ACKNOWLEDGEMENT_LASTS,
    OWED_AGAIN,
    Alert,
    Ending,
    is_acknowledged,
)
from app.domain.events.model import RESOLVED, Outcome, encode_event
from app.domain.events.severity import RANK
from app.domain.messages.model import DeliveryKind, queued_for


def acknowledge(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    if is_acknowledged(alert.acknowledged_at, fold.now):
        return None
    fold.touch(alert)
    alert.acknowledged_at = fold.now
    alert.acknowledged_by = item.by
    alert.acknowledged_note = item.note
    pause_timers(alert, until=fold.now + ACKNOWLEDGEMENT_LASTS)
    # A person has taken over. An approval stays, since it is theirs to give.
    fold.cancel_jobs_of(alert, "its alert was acknowledged", gated_too=False)
    return fold.record(item, Outcome.RECORDED, _signed("acknowledged", item), alert.id)


def close(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    channels = fold.end(alert, Ending.CLOSED, fold.now)
    if item.event.log is not None:
        keep_closed_for_its_hour(fold, item, alert)
    return record_ending(fold, _as_resolved(item), alert.id, _signed("closed", item), channels)


def expire(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    if alert.expires_at is None or fold.now < alert.expires_at:
        return None
    channels = fold.end(alert, Ending.EXPIRED, fold.now)
    if item.event.log is not None and not channels:
        reason = "expired: its hour is over"
        return fold.record(_as_resolved(item), Outcome.RECORDED, reason, alert.id)
    why = "no resolve follows such a notice" if item.event.one_shot else "it was not sent again"
    what_happened = f"expired: {'its hour is over' if item.event.log else why}"
    return record_ending(fold, _as_resolved(item), alert.id, what_happened, channels)


def review(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    """Decide again what was withheld."""
    if alert.owed_revision is None or item.event.severity != alert.severity:
        return None
    if _is_still_held(fold, item, alert):
        return None
    made = announce(fold, item, alert)
    # With many alerts waiting on one budget, a row for each fruitless try would bury the ledger.
    return None if made.is_only_waiting else record_announcement(fold, item, alert, made)


def escalate(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    is_due = alert.escalate_at is not None and alert.escalate_at <= fold.now
    if not is_due or item.event.severity != alert.severity:
        return None
    if _is_still_held(fold, item, alert):
        # The review that follows sets the timers again.
        alert.escalate_at = None
        return None
    if alert.acknowledged_at is not None and is_acknowledged(alert.acknowledged_at, fold.now):
        alert.escalate_at = alert.acknowledged_at + ACKNOWLEDGEMENT_LASTS
        return None
    if not (sent := send_what_is_due(fold, item.event, alert)):
        return None
    return fold.record(
        item, Outcome.NOTIFIED, "; ".join([*sent.values(), queued_for(sent)]), alert.id
    )


def remind_after_silence(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    """A person's silence has ended. What no channel has been sent yet is left to `review`."""
    rank, enabled = RANK[alert.severity], fold.config.enabled_channels
    channels = sorted(name for name, told in alert.told.items() if told >= rank and name in enabled)
    if not channels or is_acknowledged(alert.acknowledged_at, fold.now):
        return None
    silence = fold.silence_over(item)
    if silence is not None and not silence.is_maintenance:
        # That one's end brings the reminder.
        return None
    fold.touch(alert)
    fold.send(
        DeliveryKind.REMINDER, alert, channels, "Still firing now that its silence has ended."
    )
    set_timers(fold, item.event, alert, channels)
    reason = f"its silence ended and it still fires; {queued_for(channels)}"
    return fold.record(item, Outcome.NOTIFIED, reason, alert.id)


def take_reading(fold: Fold, item: Input) -> None:
    """Later messages and pages show the monitor's latest value, summary and threshold."""
    if alert := fold.state.alerts.get(item.key):
        fold.update_body(alert, item)


def catch_up(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    """`by` is a channel that was turned off when this alert fired or rose."""
    name, rank = item.by, RANK[alert.severity]
    is_known = alert.told.get(name, OWED_AGAIN) >= rank or name == item.event.not_for
    if (
        is_known
        or name not in fold.config.enabled_channels
        or item.event.severity != alert.severity
    ):
        return None
    rules = [rule for rule, _ in item.matches(fold.config.rules) if name in rule.channels]
    rules = [rule for rule in rules if rule.is_live]
    is_routed = name in fold.config.router.hearers(item.event)
    if not (is_routed or rules) or is_acknowledged(alert.acknowledged_at, fold.now):
        return None
    if _is_still_held(fold, item, alert):
        return None
    if not is_routed and all(alert.acted.get(rule.account, OWED_AGAIN) < rank for rule in rules):
        # Such a rule has yet to pass its guardrails.
        fold.owe(alert, fold.now)
        return None
    fold.tell(alert, [name], "Sent now that this channel is turned on again.")
    set_timers(fold, item.event, alert, [name])
    reason = f"{name} is turned on again; {queued_for([name])}"
    return fold.record(item, Outcome.NOTIFIED, reason, alert.id)


def reroute(fold: Fold, item: Input, alert: Alert) -> Receipt | None:
    """`by` is the channel that is failing, and `note` its last error."""
    failing = fold.config.channels.get(item.by)
    name = failing and failing.fallback
    if not name or name not in fold.config.enabled_channels or name == item.event.not_for:
        return None
    is_known = alert.told.get(name, OWED_AGAIN) >= RANK[alert.severity]
    if is_known or is_acknowledged(alert.acknowledged_at, fold.now):
        return None
    # The message was owed before any silence or inhibition that has begun since.
    fold.touch(alert)
    fold.tell(alert, [name], fallback_note(item.by, item.note))
    set_timers(fold, item.event, alert, [name])
    reason = f"{item.by} is failing ({item.note}), so its fallback takes over; {queued_for([name])}"
    return fold.record(item, Outcome.NOTIFIED, reason, alert.id)


def fallback_note(failing: str, error: str) -> str:
    return f"Sent here because channel {failing} is failing ({error})."


def _is_still_held(fold: Fold, item: Input, alert: Alert) -> bool:
    fold.touch(alert)
    if silence := fold.silence_over(item):
        fold.owe(alert, silence.expires_at)
        return True
    if inhibitor := inhibitor_of(fold, item.event, alert):
        fold.owe_after(alert, inhibitor)
        return True
    return False


def _signed(verb: str, item: Input) -> str:
    return f"{verb} by {item.by}: {item.note}" if item.note else f"{verb} by {item.by}"


def _as_resolved(item: Input) -> Input:
    event = replace(item.event, status=RESOLVED)
    return replace(item, event=event, body=encode_event(event))
