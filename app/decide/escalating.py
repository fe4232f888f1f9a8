"""Reminders and escalation steps: when the next is due, and sending those that are."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from app.base.durations import format_duration
from app.decide.batch import BatchDecision
from app.domain.alerts.model import NOT_NOTIFIED, Alert
from app.domain.events.model import Event
from app.domain.events.severity import RANK
from app.domain.messages.model import DeliveryKind

# An unreadable rule or escalation may apply to any alert, so each is looked at again.
RECHECK_UNREADABLE_AFTER = timedelta(minutes=1)


class _Timer(NamedTuple):
    due_at: datetime
    channel: str
    kind: DeliveryKind
    # What set it, as shown in the reason.
    owner: str
    period: timedelta


def set_timers(batch: BatchDecision, event: Event, alert: Alert, just_notified: list[str]) -> None:
    """Call after the channels of a firing alert have been chosen and notified."""
    has_unreadable_escalation = bool(batch.config.names_without_stand_in("escalation"))
    if not (batch.config.has_timers or has_unreadable_escalation):
        alert.clocks = alert.escalate_at = None
        return
    restarted = {_reminder_timer_name(channel) for channel in just_notified}
    alert.clocks = {name: at for name, at in (alert.clocks or {}).items() if name not in restarted}
    due_times = [timer.due_at for timer in _timers(batch, event, alert)]
    if has_unreadable_escalation:
        due_times.append(batch.now + RECHECK_UNREADABLE_AFTER)
    alert.escalate_at = min(due_times, default=None)
    alert.clocks = alert.clocks or None


def send_what_is_due(batch: BatchDecision, event: Event, alert: Alert) -> dict[str, str]:
    """Send due reminders and escalations. Returns the reason for each channel."""
    sent: dict[str, str] = {}
    for timer in list(_timers(batch, event, alert)):
        if timer.due_at > batch.now or timer.channel in sent:
            continue
        period = format_duration(timer.period)
        if timer.kind is DeliveryKind.REMINDER:
            batch.send(timer.kind, alert, [timer.channel])
            sent[timer.channel] = f"reminder for {timer.channel}: every {period}, by {timer.owner}"
        else:
            note = f"Escalated: not acknowledged after {period} ({timer.owner})."
            batch.notify(alert, [timer.channel], note)
            sent[timer.channel] = f"escalation to {timer.channel}: after {period}, by {timer.owner}"
    set_timers(batch, event, alert, list(sent))
    return sent


def pause_timers(alert: Alert, until: datetime) -> None:
    """Stop the timers until that time, when they start again from zero."""
    if alert.clocks:
        alert.clocks = dict.fromkeys(alert.clocks, until)
        alert.escalate_at = until


def _timers(batch: BatchDecision, event: Event, alert: Alert) -> Iterator[_Timer]:
    """All future messages, escalation steps first. A timer that is not running starts now."""
    clocks = alert.clocks = alert.clocks or {}
    enabled, rank = batch.config.enabled_channels, RANK[alert.severity]
    is_unrouted = event.rules_only and not alert.notified_rank_by_channel
    escalations = [] if is_unrouted else batch.config.escalations.matching(event)
    periods = []
    for escalation in escalations:
        owner = f"escalation {escalation.name}"
        began = clocks.setdefault(owner, batch.now)
        for step in escalation.steps:
            for name in step.channels:
                is_unnotified = alert.notified_rank_by_channel.get(name, NOT_NOTIFIED) < rank
                if is_unnotified and name in enabled and name != event.excluded_channel:
                    yield _Timer(began + step.after, name, DeliveryKind.FIRED, owner, step.after)
        if escalation.remind_every:
            periods.append((escalation.remind_every, owner))
    for name in sorted(alert.notified_rank_by_channel.keys() & enabled.keys()):
        own = enabled[name].remind_every
        if channel_periods := periods + ([(own, "its remind_every")] if own else []):
            period, owner = min(channel_periods)
            last_notified = clocks.setdefault(_reminder_timer_name(name), batch.now)
            yield _Timer(last_notified + period, name, DeliveryKind.REMINDER, owner, period)


def _reminder_timer_name(channel: str) -> str:
    return f"channel {channel}"
