"""Chooses the channels for a firing alert that is not silenced, inhibited or a duplicate."""

from dataclasses import dataclass

from app.base.durations import format_duration
from app.decide.batch import BatchDecision
from app.decide.escalating import RECHECK_UNREADABLE_AFTER, send_what_is_due, set_timers
from app.decide.model import Input, Receipt
from app.decide.resends import verdicts_of
from app.decide.rules import apply_rules
from app.domain.alerts.flapping import (
    FIRINGS_TO_FLAP,
    FLAP_WINDOW,
    describe_quiet_firing,
    has_inherited_acknowledgement,
    is_flapping,
    keeps_returning,
    returned_to_peak_at,
)
from app.domain.alerts.model import NOT_NOTIFIED, Alert, is_acknowledged
from app.domain.events.model import Event, Outcome, describe_paged_with
from app.domain.events.severity import RANK
from app.domain.messages.model import queued_for
from app.domain.rules.decision import Decision


@dataclass(slots=True)
class Announcement:
    outcome: Outcome
    reason: str
    decisions: list[Decision] | None = None
    # Nothing was sent, run or escalated, and a guardrail still holds a rule back.
    is_only_waiting: bool = False
    has_done_something: bool = False


def announce(batch: BatchDecision, item: Input, alert: Alert) -> Announcement:
    """Apply the rules and queue the messages. Then call `record_announcement` if any were."""
    event = item.event
    is_taken = is_acknowledged(alert.acknowledged_at, batch.now)
    if is_taken and not has_inherited_acknowledgement(alert):
        batch.schedule_recheck(alert, None)
        reason = f"acknowledged by {alert.acknowledged_by}, so no more notifications are sent"
        return Announcement(Outcome.RECORDED, reason)

    results = apply_rules(batch, item, alert)
    recheck_at = results.lifts_at
    if batch.config.names_without_stand_in("rule"):
        recheck_at = min(filter(None, (recheck_at, batch.now + RECHECK_UNREADABLE_AFTER)))
    batch.schedule_recheck(alert, recheck_at)
    chosen = batch.config.router.matching_channels(event)
    if results.channels:
        chosen = sorted({*chosen, *results.channels})
    rank = RANK[event.severity]
    channels = [
        name
        for name in chosen
        if alert.notified_rank_by_channel.get(name, NOT_NOTIFIED) < rank
        and name != event.excluded_channel
    ]
    if is_taken:
        # People hear no more, but a webhook gets every flap and every rise.
        is_rise = returned_to_peak_at(alert) == batch.now
        told = () if is_rise else alert.notified_rank_by_channel
        quiet = {*batch.read_by_people(channels), *told}
        channels = [name for name in channels if name not in quiet]
    batch.notify(alert, channels)
    timers_before = len(alert.clocks or ())
    is_flap = is_flapping(alert.flapping_until, batch.now)
    remarks = []
    if is_taken:
        set_timers(batch, event, alert, channels)
    else:
        # A step that fell due between two flaps is sent now: this flap may end before a sweep.
        due = send_what_is_due(batch, event, alert, channels, leave_overdue=not is_flap)
        if remarks := due.reasons:
            channels = sorted({*channels, *due.all_channels})
    has_started_timer = len(alert.clocks or ()) > timers_before
    has_done_something = bool(channels or remarks) or results.has_acted or has_started_timer
    if is_flap:
        remarks = [_describe_flap(batch, alert, channels), *remarks]
    if channels:
        outcome, reason = results.outcome_over(Outcome.NOTIFIED, queued_for(channels))
    else:
        is_explained = remarks and (is_taken or alert.notified_rank_by_channel or alert.paging)
        why = "" if is_explained else _why_not_sent(batch, event, alert)
        outcome, reason = results.outcome_over(Outcome.RECORDED, why)
    if remarks:
        reason = "; ".join(filter(None, [*remarks, reason]))
    is_only_waiting = recheck_at is not None and not has_done_something
    return Announcement(outcome, reason, results.decisions, is_only_waiting, has_done_something)


def record_announcement(
    batch: BatchDecision, item: Input, alert: Alert, announcement: Announcement
) -> Receipt:
    batch.anchor(alert)
    batch.note_finding(alert, item, verdicts_of(announcement.decisions))
    return batch.record(
        item, announcement.outcome, announcement.reason, alert.id, decisions=announcement.decisions
    )


def _describe_flap(batch: BatchDecision, alert: Alert, sent_to: list[str]) -> str:
    window = format_duration(FLAP_WINDOW)
    if alert.flap_id == alert.id and alert.peak and keeps_returning(alert.peak, batch.now):
        peak = list(RANK)[alert.peak.rank]
        reason = f"flapping: it became {peak} {FIRINGS_TO_FLAP} times in {window}"
    elif alert.flap_id == alert.id:
        reason = f"flapping: {FIRINGS_TO_FLAP} firings in {window}"
    else:
        reason = f"flapping since alert {alert.flap_id}"
    if is_acknowledged(alert.acknowledged_at, batch.now):
        reason += f", and acknowledged by {alert.acknowledged_by}"
    quiet = batch.read_by_people(alert.notified_rank_by_channel.keys() - sent_to)
    return f"{reason}, {describe_quiet_firing(quiet)}" if quiet else reason


def _why_not_sent(batch: BatchDecision, event: Event, alert: Alert) -> str:
    if event.paged_with is not None:
        return describe_paged_with(event.paged_with)
    rank = RANK[event.severity]
    matching = batch.config.router_including_disabled.matching_channels(event)
    if off := [
        name
        for name in matching
        if alert.notified_rank_by_channel.get(name, NOT_NOTIFIED) < rank
        and name != event.excluded_channel
    ]:
        return f"not sent while these channels are turned off: {', '.join(off)}"
    if alert.notified_rank_by_channel:
        return f"still firing; already {queued_for(sorted(alert.notified_rank_by_channel))}"
    if alert.paging is not None and alert.paging.told:
        return f"still firing; already paged {', '.join(alert.paging.people)}"
    if unreadable := batch.config.names_without_stand_in("rule"):
        return f"no channel was chosen while these rules cannot be read: {', '.join(unreadable)}"
    if event.rules_only:
        return "an alert with severity none is sent only by a rule, and no rule chose a channel"
    if any(
        channel.accepts_severity(event.severity)
        for channel in batch.config.enabled_channels.values()
    ):
        return "it matches no channel's condition, and no rule chose a channel"
    return f"no channel receives {event.severity} alerts, and no rule chose a channel"
