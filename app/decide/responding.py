"""Decides what a person does to an alert: acknowledge it, take that back, or close it.

Between two flaps, the alert has ended but its resolve is held. As in `follow_ups.py`, a function
returns None if its input no longer applies.
"""

from app.decide.batch import BatchDecision
from app.decide.escalating import pause_timers, ring_again
from app.decide.flapping import release_resolve
from app.decide.follow_ups import is_suppressed
from app.decide.log_lines import keep_closed_for_its_hour
from app.decide.model import Input, Receipt, as_resolved
from app.decide.notifying import announce, record_announcement
from app.decide.resolving import record_ending
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS, Alert, Ending, is_acknowledged
from app.domain.channels.acknowledgements import acknowledgement_for
from app.domain.events.model import FIRING, Outcome
from app.domain.messages.model import DeliveryKind


def acknowledge(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    if is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    batch.touch(alert)
    alert.acknowledged_at = batch.now
    alert.first_acknowledged_at = alert.first_acknowledged_at or batch.now
    alert.acknowledged_by = item.by
    alert.acknowledged_note = item.note
    pause_timers(alert, until=batch.now + ACKNOWLEDGEMENT_LASTS)
    # A person has taken over. Pending approvals stay, because that person decides them.
    batch.cancel_jobs_of(alert, "its alert was acknowledged", even_if_up_to_a_person=False)
    _tell_channels(batch, DeliveryKind.ACKNOWLEDGED, alert, item.by)
    batch.tell_people(DeliveryKind.ACKNOWLEDGED, alert, _by_whom(item))
    return batch.record(item, Outcome.RECORDED, _done_by("acknowledged", item), alert.id)


def unacknowledge(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    if not is_acknowledged(alert.acknowledged_at, batch.now):
        return None
    batch.touch(alert)
    alert.end_acknowledgement()
    ring_again(batch, alert)
    what_happened = _done_by("acknowledgement taken back", item)
    _tell_channels(batch, DeliveryKind.UNACKNOWLEDGED, alert, item.by)
    restart = "reminders and escalation start again"
    if alert.state != FIRING:
        restart += " with its next flap"
    elif is_suppressed(batch, item, alert):
        restart += " once it is not silenced or inhibited"
    elif item.event.severity != alert.severity:
        # The alert has changed since it was read. A review reads it again.
        batch.schedule_recheck(alert, batch.now)
    else:
        # This also sends what the acknowledgement had kept from being sent.
        announcement = announce(batch, item, alert)
        more = "" if announcement.outcome is Outcome.RECORDED else f"; {announcement.reason}"
        announcement.reason = f"{what_happened}; {restart}{more}"
        return record_announcement(batch, item, alert, announcement)
    return batch.record(item, Outcome.RECORDED, f"{what_happened}; {restart}", alert.id)


def close(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    what_happened = _done_by("closed", item)
    if alert.state != FIRING:
        receipt = release_resolve(batch, item, batch.state.flaps[item.key], what_happened)
        batch.forget_flaps(item.key)
        return receipt
    channels = batch.end(alert, Ending.CLOSED, batch.now)
    if item.event.log is not None:
        keep_closed_for_its_hour(batch, item, alert)
    return record_ending(batch, as_resolved(item), alert.id, what_happened, channels)


def _tell_channels(batch: BatchDecision, kind: DeliveryKind, alert: Alert, by: str) -> None:
    known = batch.config.channels
    for name in sorted(alert.notified_rank_by_channel.keys() & known.keys()):
        if delivery := acknowledgement_for(known[name], kind, alert, batch.event_id, by, batch.now):
            batch.changes.deliveries.append(delivery)


def _done_by(verb: str, item: Input) -> str:
    return f"{verb} {_by_whom(item)}"


def _by_whom(item: Input) -> str:
    return f"by {item.by}: {item.note}" if item.note else f"by {item.by}"
