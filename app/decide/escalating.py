"""Reminders and escalation steps: when the next is due, and sending those that are."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from app.base.durations import format_duration
from app.decide.batch import BatchDecision
from app.decide.paging import Sent, begin_runs, page_what_is_due
from app.domain.alerts.model import NOT_NOTIFIED, Alert
from app.domain.alerts.paging import Paging
from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.domain.events.severity import RANK
from app.domain.messages.model import DeliveryKind
from app.domain.policies.escalation import Escalation
from app.domain.policies.plan import Plan
from app.domain.rotas.last_resort import last_resort
from app.domain.rotas.upcoming import upcoming

# An unreadable rule or escalation may apply to any alert, so each is looked at again.
RECHECK_UNREADABLE_AFTER = timedelta(minutes=1)
_TAKEN_BACK = "its acknowledgement was taken back"


class _Timer(NamedTuple):
    due_at: datetime
    channel: str
    kind: DeliveryKind
    # What set it, as shown in the reason.
    owner: str
    period: timedelta


def set_timers(batch: BatchDecision, event: Event, alert: Alert, just_notified: list[str]) -> None:
    """Call after the channels of a firing alert have been chosen and notified."""
    if _may_have_timers(batch, event, alert):
        _set_timers(batch, event, alert, just_notified, *_start(batch, event, alert))


def send_what_is_due(
    batch: BatchDecision,
    event: Event,
    alert: Alert,
    just_notified: Sequence[str] = (),
    *,
    sent: Sent | None = None,
    leave_overdue: bool = False,
) -> Sent:
    """Send due pages, reminders and steps, and set the timers for the next.

    With `leave_overdue`, a reminder or a channel's step that waited for its time is left for the
    sweep, which gives it an event of its own.
    """
    sent = sent or Sent()
    if not _may_have_timers(batch, event, alert):
        return sent
    escalations, plans = _start(batch, event, alert)
    unreadable = batch.config.names_without_stand_in("escalation")
    if not (escalations or plans or alert.clocks or alert.notified_rank_by_channel or unreadable):
        alert.escalate_at = None
        return sent
    if plans:
        page_what_is_due(batch, alert, plans, sent)
    for timer in list(_timers(batch, event, alert, escalations)):
        is_left = timer.due_at > batch.now or (leave_overdue and timer.period)
        if not (is_left or timer.channel in sent.channels or timer.channel in just_notified):
            sent.reasons.append(_send(batch, alert, timer))
            sent.channels.append(timer.channel)
    _set_timers(batch, event, alert, [*just_notified, *sent.channels], escalations, plans)
    return sent


def pause_timers(alert: Alert, until: datetime) -> None:
    """Stop the timers until that time, when they start again from zero."""
    alert.stop_paging()
    if alert.clocks:
        alert.clocks = dict.fromkeys(alert.clocks, until)
        alert.escalate_at = until


def ring_again(batch: BatchDecision, alert: Alert) -> None:
    """Remind the paging services that an acknowledgement has muted, now that it is taken back.

    These are timers, so that they wait for the end of a silence, or for the next flap.
    """
    known = batch.config.channels
    for name in alert.notified_rank_by_channel.keys() & known.keys():
        if known[name].is_muted_by_acknowledgement:
            alert.clocks = {**(alert.clocks or {}), _ring_again_timer_name(name): batch.now}


def escalations_and_plans(
    config: Config, event: Event, paging: Paging | None, *, is_routed: bool
) -> tuple[list[Escalation], list[Plan]]:
    """The escalations that apply, and the plans of those and of the rules that have paged."""
    if event.paged_with is not None:
        return [], []
    is_unrouted = event.rules_only and not is_routed and paging is None
    escalations = [] if is_unrouted else config.escalations.matching(event)
    plans = [one.plan for one in escalations if one.plan]
    if paging is not None and not paging.runs.keys() <= {plan.owner for plan in plans}:
        rules = (rule for rule, _ in config.rules.matching(event) if rule.is_live)
        plans += [rule.plan for rule in rules if rule.plan and rule.plan.owner in paging.runs]
    if _needs_last_resort(config, event):
        plans.append(last_resort(config.roster))
    return escalations, plans


def _needs_last_resort(config: Config, event: Event) -> bool:
    if not event.for_every_channel:
        return False
    channels = set(config.router.matching_channels(event)) - {event.excluded_channel}
    return not channels and bool(config.roster.people)


def _may_have_timers(batch: BatchDecision, event: Event, alert: Alert) -> bool:
    config = batch.config
    if config.has_timers or alert.paging is not None or config.names_without_stand_in("escalation"):
        return True
    if _needs_last_resort(config, event):
        return True
    if alert.clocks and any(
        _ring_again_timer_name(name) in alert.clocks for name in alert.notified_rank_by_channel
    ):
        return True
    alert.clocks = alert.escalate_at = None
    return False


def _start(batch: BatchDecision, event: Event, alert: Alert) -> tuple[list[Escalation], list[Plan]]:
    is_routed = bool(alert.notified_rank_by_channel)
    escalations, plans = escalations_and_plans(
        batch.config, event, alert.paging, is_routed=is_routed
    )
    if plans:
        begin_runs(batch, alert, plans)
    else:
        alert.unreached_at = None
    return escalations, plans


def _set_timers(
    batch: BatchDecision,
    event: Event,
    alert: Alert,
    just_notified: list[str],
    escalations: list[Escalation],
    plans: list[Plan],
) -> None:
    restarted = {_reminder_timer_name(channel) for channel in just_notified}
    restarted |= {_ring_again_timer_name(channel) for channel in just_notified}
    clocks = {name: at for name, at in (alert.clocks or {}).items() if name not in restarted}
    alert.clocks = clocks
    due_times = [timer.due_at for timer in _timers(batch, event, alert, escalations)]
    for plan in plans:
        assert alert.paging is not None
        run, began_at = alert.paging.runs[plan.owner], clocks[plan.owner]
        due_times += [one.due_at for one in upcoming(batch.config.roster, plan, run, began_at)]
    if batch.config.names_without_stand_in("escalation"):
        due_times.append(batch.now + RECHECK_UNREADABLE_AFTER)
    alert.escalate_at = min(due_times, default=None)
    alert.clocks = alert.clocks or None


def _send(batch: BatchDecision, alert: Alert, timer: _Timer) -> str:
    """Returns the reason."""
    period = format_duration(timer.period)
    if timer.owner == _TAKEN_BACK:
        batch.send(timer.kind, alert, [timer.channel], f"Sent again because {_TAKEN_BACK}.")
        return f"{timer.channel} is paged again: {_TAKEN_BACK}"
    if timer.kind is DeliveryKind.REMINDER:
        batch.send(timer.kind, alert, [timer.channel])
        return f"reminder for {timer.channel}: every {period}, by {timer.owner}"
    if not timer.period:
        batch.notify(alert, [timer.channel])
        return f"escalation to {timer.channel}: at once, by {timer.owner}"
    note = f"Escalated: not acknowledged after {period} ({timer.owner})."
    batch.notify(alert, [timer.channel], note)
    return f"escalation to {timer.channel}: after {period}, by {timer.owner}"


def _timers(
    batch: BatchDecision, event: Event, alert: Alert, escalations: list[Escalation]
) -> Iterator[_Timer]:
    """All future messages to channels, steps first. A timer that is not running starts now."""
    clocks = alert.clocks = alert.clocks or {}
    enabled, rank = batch.config.enabled_channels, RANK[alert.severity]
    periods = []
    for escalation in escalations:
        owner = escalation.owner
        began = clocks.setdefault(owner, batch.now)
        for step in escalation.steps:
            for name in step.channels:
                is_unnotified = alert.notified_rank_by_channel.get(name, NOT_NOTIFIED) < rank
                if is_unnotified and name in enabled and name != event.excluded_channel:
                    yield _Timer(began + step.after, name, DeliveryKind.FIRED, owner, step.after)
        if escalation.remind_every:
            periods.append((escalation.remind_every, owner))
    for name in sorted(alert.notified_rank_by_channel.keys() & enabled.keys()):
        if taken_back_at := clocks.get(_ring_again_timer_name(name)):
            yield _Timer(taken_back_at, name, DeliveryKind.REMINDER, _TAKEN_BACK, timedelta())
        own = enabled[name].remind_every
        if channel_periods := periods + ([(own, "its remind_every")] if own else []):
            period, owner = min(channel_periods)
            last_notified = clocks.setdefault(_reminder_timer_name(name), batch.now)
            yield _Timer(last_notified + period, name, DeliveryKind.REMINDER, owner, period)


def _reminder_timer_name(channel: str) -> str:
    return f"channel {channel}"


def _ring_again_timer_name(channel: str) -> str:
    return f"ring again {channel}"
