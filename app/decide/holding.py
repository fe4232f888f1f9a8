"""Holds an alert's pages while a rule's runbook tries to fix it.

The alert is decided as usual, and the messages that would wake someone are then given the time at
which the hold ends. So they leave at that time even if nothing else works.

The alert's timers stand still meanwhile: they are stored as if it were already that time. So the
end of a hold wakes those of the first step, and not everyone at once.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import lru_cache

from msgspec.structs import replace

from app.base.clock import format_moment
from app.decide.batch import BatchDecision
from app.decide.model import Input, Receipt
from app.domain.alerts.holding import TIME_RAN_OUT, WENT_QUIET, PageHold
from app.domain.alerts.model import Alert, Ending, is_acknowledged
from app.domain.events.model import FIRING, Cause, Outcome
from app.domain.events.severity import RANK
from app.domain.messages.model import FIRING_KINDS, DeliveryKind, NewDelivery, Urgency, queued_for
from app.domain.rules.decision import Decision
from app.domain.rules.model import Rule
from app.domain.rules.ruleset import RuleSet

Decide = Callable[[BatchDecision, Input], Receipt | None]


def decide_with_holds(batch: BatchDecision, item: Input, decide: Decide) -> Receipt | None:
    alert = batch.state.alerts.get(item.key)
    if alert is not None and alert.hold is not None and alert.hold.ending is None:
        return _decide_held(batch, item, decide, alert, alert.hold)
    if not _holding_rules(batch.config.rules) or (alert and _has_woken_someone(batch, alert)):
        return decide(batch, item)
    first_event, first_message = len(batch.changes.events), len(batch.changes.deliveries)
    receipt = decide(batch, item)
    alert = batch.state.alerts.get(item.key)
    if alert is not None and alert.hold is None and len(batch.changes.events) > first_event:
        _begin(batch, alert, batch.changes.deliveries[first_message:])
    return receipt


def take_run_news(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """Note what a step did, and tell chat of its evidence."""
    news, hold = item.run_news, alert.hold
    if news is None:
        return None
    batch.touch(alert)
    alert.evidence = news.add_to(hold, alert.evidence)
    if (evidence := news.evidence) is None:
        return None
    enabled = batch.config.enabled_channels
    told = batch.read_by_people(alert.notified_rank_by_channel.keys() & enabled.keys())
    # Evidence that comes after a page must not wake anyone again.
    chats = [name for name in told if enabled[name].is_chat and not batch.silence_over(item)]
    if hold is not None and hold.is_on(batch.now):
        # Their own message is still held, and will have the evidence.
        chats = [name for name in chats if not enabled[name].wakes]
    for name in chats:
        _send_update(batch, alert, name, f"{evidence.heading}:\n{evidence.text}")
    reason = f"step {evidence.step} of runbook {evidence.runbook} attached its output"
    if not chats:
        return batch.record(item, Outcome.RECORDED, reason, alert.id)
    return batch.record(item, Outcome.NOTIFIED, f"{reason}; {queued_for(chats)}", alert.id)


def release(batch: BatchDecision, item: Input, alert: Alert) -> Receipt | None:
    """End the hold, because of the run's setback. A replay knows only that there was one."""
    hold, news = alert.hold, item.run_news
    if hold is None or not hold.is_on(batch.now) or (news and news.run_id not in hold.run_ids):
        return None
    remark = _end(batch, alert, hold, (news and news.setback) or "its runbook had a setback")
    return batch.record(item, Outcome.RECORDED, remark, alert.id)


def release_at_expiry(batch: BatchDecision, item: Input, alert: Alert, hold: PageHold) -> Receipt:
    """The fix may have taken the sender down."""
    remark = _end(batch, alert, hold, WENT_QUIET)
    return batch.record(replace(item, cause=Cause.RELEASED), Outcome.RECORDED, remark, alert.id)


@lru_cache(maxsize=4)
def _holding_rules(rules: RuleSet) -> dict[str, Rule]:
    return {rule.name: rule for rule in rules.in_order if rule.hold_pages and rule.is_live}


def _has_woken_someone(batch: BatchDecision, alert: Alert) -> bool:
    known = batch.config.channels
    return bool(alert.paging and alert.paging.told) or any(
        known[name].wakes for name in alert.notified_rank_by_channel.keys() & known.keys()
    )


def _begin(batch: BatchDecision, alert: Alert, messages: Sequence[NewDelivery]) -> None:
    row, rules = batch.changes.events[-1], _holding_rules(batch.config.rules)
    asking = [one for one in row.decisions or () if one.rule in rules and one.matched]
    if not asking:
        return
    obstacle = _why_not_held(alert, asking)
    runbooks = sorted({f"runbook {rules[one.rule].runbook}" for one in asking})
    shortest = min(rules[one.rule].longest_hold for one in asking)
    hold = alert.hold = PageHold(
        run_ids=[] if obstacle else [one.job_id for one in asking if one.job_id],
        waits_for=" and ".join(runbooks),
        until=batch.now + (timedelta() if obstacle else shortest),
        rank=RANK[alert.severity],
        ending=obstacle,
    )
    batch.touch(alert)
    if obstacle:
        because = "" if obstacle in row.reason else f": {obstacle}"
        _remark(batch, f"pages are not held for {hold.waits_for}{because}")
        return
    _hold(batch, alert, hold, messages)
    _remark(batch, f"pages wait for {hold.waits_for} until {format_moment(hold.until, batch.now)}")


def _why_not_held(alert: Alert, asking: Sequence[Decision]) -> str | None:
    if alert.flap_id is not None:
        return "the alert keeps coming back"
    if alert.supersedes is not None:
        return "the alert before this one never resolved"
    return next((one.reason for one in asking if one.outcome is not Outcome.QUEUED), None)


def _decide_held(
    batch: BatchDecision, item: Input, decide: Decide, alert: Alert, hold: PageHold
) -> Receipt | None:
    changes = batch.changes
    first_event, first_message = len(changes.events), len(changes.deliveries)
    if not hold.is_on(batch.now):
        remark = _end(batch, alert, hold, TIME_RAN_OUT)
        receipt = decide(batch, item)
        if len(changes.events) > first_event:
            _remark(batch, remark)
            return receipt
        timer = replace(item, cause=Cause.ESCALATED, raw=None)
        of_timer = batch.record(timer, Outcome.RECORDED, remark, alert.id)
        return of_timer if item.cause is Cause.ESCALATED else receipt
    _move_timers(alert, batch.now - hold.until)
    receipt = decide(batch, item)
    if hold.ending is None:
        ending = _hold_or_end(batch, alert, hold, changes.deliveries[first_message:])
        if ending and len(changes.events) > first_event:
            _remark(batch, ending)
    return receipt


def _hold_or_end(
    batch: BatchDecision, alert: Alert, hold: PageHold, messages: Sequence[NewDelivery]
) -> str | None:
    """Returns a remark for the event, if the hold has ended."""
    if alert.state != FIRING:
        return _withdraw(batch, alert, hold, messages)
    if is_acknowledged(alert.acknowledged_at, batch.now):
        # The check before each send keeps the pages back for as long as the acknowledgement lasts.
        hold.acknowledged_by = alert.acknowledged_by
        return _end(batch, alert, hold, f"{alert.acknowledged_by} acknowledged the alert")
    if RANK[alert.severity] > hold.rank:
        return _end(batch, alert, hold, f"the severity rose to {alert.severity}")
    _hold(batch, alert, hold, messages)
    return None


def _hold(
    batch: BatchDecision, alert: Alert, hold: PageHold, messages: Sequence[NewDelivery]
) -> None:
    for message in messages:
        if message.kind not in FIRING_KINDS or message.alert_id != alert.id:
            continue
        if message.address is not None or batch.config.channels[message.channel].wakes:
            message.not_before = message.held_until = hold.until
        elif message.kind is DeliveryKind.FIRED and message.note is None:
            message.note = hold.line_for_chat
    batch.touch(alert)
    _move_timers(alert, hold.until - batch.now)
    alert.escalate_at = hold.until


def _end(batch: BatchDecision, alert: Alert, hold: PageHold, why: str) -> str:
    """Let the pages go. Returns a remark for the event."""
    batch.touch(alert)
    batch.changes.released.append(alert.id)
    hold.ending, hold.until = why, min(hold.until, batch.now)
    # The sweep then works out when the next step is due.
    alert.escalate_at = hold.until
    return f"pages no longer wait for {hold.waits_for}: {why}"


def _withdraw(
    batch: BatchDecision, alert: Alert, hold: PageHold, messages: Sequence[NewDelivery]
) -> str:
    """The resolves stay queued. Each is dropped unless its page has been tried after all."""
    batch.changes.never_paged.append(alert.id)
    hold.ending, hold.until = f"the alert ended ({alert.ending})", batch.now
    hold.has_worked = alert.ending is Ending.RESOLVED
    if alert.ending is Ending.SUPERSEDED:
        return f"the pages of alert {alert.id} no longer wait for {hold.waits_for}"
    for message in messages if hold.has_worked else ():
        channel = batch.config.channels[message.channel]
        if message.address is None and channel.is_chat and channel.wakes:
            # Its firing was held too, so its resolve would be dropped.
            message.kind, message.group_key, message.not_before = DeliveryKind.UPDATE, None, None
    return f"no one was paged, since it ended while its pages waited for {hold.waits_for}"


def _send_update(batch: BatchDecision, alert: Alert, channel: str, text: str) -> None:
    update = NewDelivery(channel, DeliveryKind.UPDATE, alert.key, alert.id, batch.event_id)
    update.note, update.name, update.urgency = text, alert.name, Urgency.NORMAL
    batch.changes.deliveries.append(update)


def _move_timers(alert: Alert, by: timedelta) -> None:
    if alert.clocks:
        alert.clocks = {name: began_at + by for name, began_at in alert.clocks.items()}
    for run in alert.paging.runs.values() if alert.paging else ():
        for page in run.pages:
            page.began_at += by


def _remark(batch: BatchDecision, remark: str) -> None:
    """It goes first, because the end of a reason names the channels."""
    row = batch.changes.events[-1]
    row.reason = f"{remark}; {row.reason}"
