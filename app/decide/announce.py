"""Choosing who hears about a firing alert that nothing has swallowed."""

from dataclasses import dataclass

from app.decide.batch import BatchDecision
from app.decide.escalating import RECHECK_UNREADABLE_AFTER, set_timers
from app.decide.model import Input, Receipt
from app.decide.rules import apply_rules
from app.domain.alerts.model import NOT_NOTIFIED, Alert, is_acknowledged
from app.domain.events.model import Event, Outcome
from app.domain.events.severity import RANK
from app.domain.messages.model import queued_for
from app.domain.rules.decision import Decision


@dataclass(slots=True)
class Announcement:
    outcome: Outcome
    reason: str
    decisions: list[Decision] | None = None
    # No one was told, no rule acted and no escalation began, and something is still withheld.
    is_only_waiting: bool = False


def announce(batch: BatchDecision, item: Input, alert: Alert) -> Announcement:
    """Queue the messages that are due. `record_announcement` must follow, unless none were."""
    event = item.event
    if is_acknowledged(alert.acknowledged_at, batch.now):
        batch.schedule_recheck(alert, None)
        reason = f"acknowledged by {alert.acknowledged_by}, so no one is told again"
        return Announcement(Outcome.RECORDED, reason)

    ruling = apply_rules(batch, item, alert)
    recheck_at = ruling.lifts_at
    if batch.config.out_of_action("rule"):
        recheck_at = min(filter(None, (recheck_at, batch.now + RECHECK_UNREADABLE_AFTER)))
    batch.schedule_recheck(alert, recheck_at)
    chosen = batch.config.router.matching_channels(event)
    if ruling.channels:
        chosen = sorted({*chosen, *ruling.channels})
    rank = RANK[event.severity]
    channels = [
        name
        for name in chosen
        if alert.told.get(name, NOT_NOTIFIED) < rank and name != event.not_for
    ]
    batch.tell(alert, channels)
    running = len(alert.clocks or ())
    set_timers(batch, event, alert, channels)
    has_started_clock = len(alert.clocks or ()) > running
    if channels:
        result = ruling.outranking(Outcome.NOTIFIED, queued_for(channels))
    else:
        result = ruling.outranking(Outcome.RECORDED, _why_no_one(batch, event, alert))
    is_news = bool(channels) or ruling.has_acted or has_started_clock
    is_only_waiting = recheck_at is not None and not is_news
    return Announcement(*result, ruling.decisions, is_only_waiting)


def record_announcement(
    batch: BatchDecision, item: Input, alert: Alert, made: Announcement
) -> Receipt:
    batch.anchor(alert)
    return batch.record(item, made.outcome, made.reason, alert.id, decisions=made.decisions)


def _why_no_one(batch: BatchDecision, event: Event, alert: Alert) -> str:
    rank = RANK[event.severity]
    off = batch.config.router_if_all_on.matching_channels(event)
    if off := [
        name for name in off if alert.told.get(name, NOT_NOTIFIED) < rank and name != event.not_for
    ]:
        return f"not sent while these channels are turned off: {', '.join(off)}"
    if alert.told:
        return f"still firing; already {queued_for(sorted(alert.told))}"
    if unreadable := batch.config.out_of_action("rule"):
        return f"no channel was chosen while these rules cannot be read: {', '.join(unreadable)}"
    if event.quiet:
        return "severity none reaches a channel only by a rule, and none chose one"
    if any(
        channel.accepts_severity(event.severity)
        for channel in batch.config.enabled_channels.values()
    ):
        return "it meets no channel's condition, and no rule chose one"
    return f"no channel hears {event.severity} alerts, and no rule chose one"
