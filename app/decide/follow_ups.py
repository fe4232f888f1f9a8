"""Inputs about an open alert, from people and from sweeps.

Each was made from a row read before the key was locked, so each may find that it no longer
applies. It then returns None and leaves no event.
"""

from msgspec.structs import replace

from app.decide.announce import announce, record_announcement
from app.decide.batch import BatchDecision
from app.decide.escalating import pause_timers, send_what_is_due, set_timers
from app.decide.inhibiting import inhibitor_of
from app.decide.log_lines import keep_closed_for_its_hour
from app.decide.model import Input, Receipt
from app.decide.resolving import record_ending
from app.domain.alerts.model import (
    ACKNOWLEDGEMENT_LASTS,
    NOT_NOTIFIED,
    Alert,
    Ending,
    is_acknowledged,
)
from app.domain.events.model import RESOLVED, Outcome, encode_event
from app.domain.events.severity import RANK
from app.domain.messages.model import DeliveryKind, queued_for


def acknowledge(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    if is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    batch.touch(alert)
    alert.acknowledged_at = batch.now
    alert.acknowledged_by = item.by
    alert.acknowledged_note = item.note
    pause_timers(alert, until=batch.now + ACKNOWLEDGEMENT_LASTS)
    # A person has taken over. An approval stays, since it is theirs to give.
    batch.cancel_jobs_of(alert, "its alert was acknowledged", gated_too=False)
    return batch.record(item, Outcome.RECORDED, _signed("acknowledged", item), alert.id)


def close(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    channels = batch.end(alert, Ending.CLOSED, batch.now)
    if item.event.log is not None:
        keep_closed_for_its_hour(batch, item, alert)
    return record_ending(batch, _as_resolved(item), alert.id, _signed("closed", item), channels)


def expire(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    if alert.expires_at is None or batch.now < alert.expires_at:
        return None
    channels = batch.end(alert, Ending.EXPIRED, batch.now)
    if item.event.log is not None and not channels:
        reason = "expired: its hour is over"
        return batch.record(_as_resolved(item), Outcome.RECORDED, reason, alert.id)
    why = "no resolve follows such a notice" if item.event.one_shot else "it was not sent again"
    what_happened = f"expired: {'its hour is over' if item.event.log else why}"
    return record_ending(batch, _as_resolved(item), alert.id, what_happened, channels)


def review(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """Decide again what was withheld."""
    if alert.owed_revision is None or item.event.severity != alert.severity:
        return None
    if _is_still_held(batch, item, alert):
        return None
    made = announce(batch, item, alert)
    # With many alerts waiting on one budget, a row for each fruitless try would bury the ledger.
    return None if made.is_only_waiting else record_announcement(batch, item, alert, made)


def escalate(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    is_due = alert.escalate_at is not None and alert.escalate_at <= batch.now
    if not is_due or item.event.severity != alert.severity:
        return None
    if _is_still_held(batch, item, alert):
        # The review that follows sets the timers again.
        alert.escalate_at = None
        return None
    if alert.acknowledged_at is not None and is_acknowledged(alert.acknowledged_at, batch.now):
        alert.escalate_at = alert.acknowledged_at + ACKNOWLEDGEMENT_LASTS
        return None
    if not (sent := send_what_is_due(batch, item.event, alert)):
        return None
    return batch.record(
        item, Outcome.NOTIFIED, "; ".join([*sent.values(), queued_for(sent)]), alert.id
    )


def remind_after_silence(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """A person's silence has ended. What no channel has been sent yet is left to `review`."""
    rank, enabled = RANK[alert.severity], batch.config.enabled_channels
    channels = sorted(name for name, told in alert.told.items() if told >= rank and name in enabled)
    if not channels or is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    silence = batch.silence_over(item)
    if silence is not None and not silence.is_maintenance:
        # That one's end brings the reminder.
        return None
    batch.touch(alert)
    batch.send(
        DeliveryKind.REMINDER, alert, channels, "Still firing now that its silence has ended."
    )
    set_timers(batch, item.event, alert, channels)
    reason = f"its silence ended and it still fires; {queued_for(channels)}"
    return batch.record(item, Outcome.NOTIFIED, reason, alert.id)


def take_reading(batch: BatchDecision, item: Input) -> None:
    """Later messages and pages show the monitor's latest value, summary and threshold."""
    if alert := batch.state.alerts.get(item.key):
        batch.update_body(alert, item)


def catch_up(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """`by` is a channel that was turned off when this alert fired or rose."""
    name, rank = item.by, RANK[alert.severity]
    is_known = alert.told.get(name, NOT_NOTIFIED) >= rank or name == item.event.not_for
    if (
        is_known
        or name not in batch.config.enabled_channels
        or item.event.severity != alert.severity
    ):
        return None
    rules = [rule for rule, _ in item.matches(batch.config.rules) if name in rule.channels]
    rules = [rule for rule in rules if rule.is_live]
    is_routed = name in batch.config.router.matching_channels(item.event)
    if not (is_routed or rules) or is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    if _is_still_held(batch, item, alert):
        return None
    if not is_routed and all(alert.acted.get(rule.account, NOT_NOTIFIED) < rank for rule in rules):
        # Such a rule has yet to pass its guardrails.
        batch.schedule_recheck(alert, batch.now)
        return None
    batch.tell(alert, [name], "Sent now that this channel is turned on again.")
    set_timers(batch, item.event, alert, [name])
    reason = f"{name} is turned on again; {queued_for([name])}"
    return batch.record(item, Outcome.NOTIFIED, reason, alert.id)


def reroute(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """`by` is the channel that is failing, and `note` its last error."""
    failing = batch.config.channels.get(item.by)
    name = failing and failing.fallback
    if not name or name not in batch.config.enabled_channels or name == item.event.not_for:
        return None
    is_known = alert.told.get(name, NOT_NOTIFIED) >= RANK[alert.severity]
    if is_known or is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    # The message was owed before any silence or inhibition that has begun since.
    batch.touch(alert)
    batch.tell(alert, [name], fallback_note(item.by, item.note))
    set_timers(batch, item.event, alert, [name])
    reason = f"{item.by} is failing ({item.note}), so its fallback takes over; {queued_for([name])}"
    return batch.record(item, Outcome.NOTIFIED, reason, alert.id)


def fallback_note(failing: str, error: str) -> str:
    return f"Sent here because channel {failing} is failing ({error})."


def _is_still_held(batch: BatchDecision, item: Input, alert: Alert) -> bool:
    batch.touch(alert)
    if silence := batch.silence_over(item):
        batch.schedule_recheck(alert, silence.expires_at)
        return True
    if inhibitor := inhibitor_of(batch, item.event, alert):
        batch.recheck_after_inhibitor(alert, inhibitor)
        return True
    return False


def _signed(verb: str, item: Input) -> str:
    return f"{verb} by {item.by}: {item.note}" if item.note else f"{verb} by {item.by}"


def _as_resolved(item: Input) -> Input:
    event = replace(item.event, status=RESOLVED)
    return replace(item, event=event, body=encode_event(event))
