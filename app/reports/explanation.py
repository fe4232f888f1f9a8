"""Why an event had its outcome, under the configuration as it was at the time."""

from collections.abc import Sequence
from typing import TypedDict

import msgspec

from app.access.roles import Actor, Permission
from app.alerts.events import EventView, find_event, present_event
from app.base.durations import format_duration
from app.domain.alerts.flapping import kept_quiet_in
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.events.model import (
    ANNOUNCING,
    FIRING,
    Cause,
    Event,
    Outcome,
    describe_paged_with,
    event_from,
)
from app.domain.expressions.conditions import Compiled, result_of
from app.domain.expressions.expression import Errored, Expression
from app.domain.matching.fields import reader_of
from app.domain.messages.model import ACKNOWLEDGEMENT_KINDS
from app.domain.policies.inhibition import Inhibition
from app.domain.rules.decision import Decision, rule_that_chose
from app.domain.rules.model import LIVE, Rule
from app.domain.rules.ruleset import why_not_for
from app.store.delivery_status import (
    DeliveryStatusRow,
    DeliveryView,
    Status,
    deliveries_of,
    firing_deliveries,
    present_delivery,
    update_reasons,
)
from app.store.rows import DeliveryRow, GuardrailAnswer, StoredDecision, StoredEventRow
from app.store.runtime import UnitOfWork, transactional


class ConditionResult(TypedDict):
    expression: str
    passed: bool
    error: str | None
    values: dict[str, object]


def conditions_of(compiled: Compiled | None, event: Event) -> list[ConditionResult]:
    if not isinstance(compiled, Expression):
        return []
    return [_condition(part, event) for part in compiled.conditions]


def first_failure(conditions: list[ConditionResult]) -> str | None:
    failed = (part for part in conditions if not part["passed"])
    return next((part["error"] or f"false: {part['expression']}" for part in failed), None)


def _condition(condition: Expression, event: Event) -> ConditionResult:
    result = condition.evaluate(event)
    return {
        "expression": condition.text,
        "passed": result is True,
        "error": result.reason if isinstance(result, Errored) else None,
        "values": {f"event.{field}": reader_of(field)(event) for field in condition.fields},
    }


class InhibitionExplanation(TypedDict):
    inhibition: str
    held: bool
    reason: str
    conditions: list[ConditionResult]


def explain_inhibitions(
    config: Config, row: StoredEventRow, event: Event
) -> list[InhibitionExplanation]:
    explained: list[InhibitionExplanation] = []
    for inhibition in config.inhibitions.in_order:
        conditions = conditions_of(inhibition.target, event)
        is_inhibited = row.outcome == Outcome.INHIBITED
        held = is_inhibited and row.reason.endswith(f"(inhibition {inhibition.name})")
        reason = row.reason if held else _why_not_inhibited(inhibition, row, event, conditions)
        explained.append(
            {
                "inhibition": inhibition.name,
                "held": held,
                "reason": reason,
                "conditions": conditions,
            }
        )
    return explained


def _why_not_inhibited(
    inhibition: Inhibition, row: StoredEventRow, event: Event, conditions: list[ConditionResult]
) -> str:
    if not inhibition.enabled:
        return "it is turned off"
    if result_of(inhibition.target, event) is not True:
        return first_failure(conditions) or "it does not compile"
    if missing := [field for field in inhibition.equal if not reader_of(field)(event)]:
        return f"the event has no {missing[0]}"
    if row.decisions is None and row.outcome != Outcome.DUPLICATE:
        return f"it was not checked: {row.reason}"
    same = f" with the same {', '.join(inhibition.equal)}" if inhibition.equal else ""
    return f"no other alert{same} inhibited it"


class RuleExplanation(StoredDecision):
    when: str
    conditions: list[ConditionResult]


def explain_rules(config: Config, row: StoredEventRow, event: Event) -> list[RuleExplanation]:
    decisions = {decision["rule"]: decision for decision in row.decisions or []}
    # Null means that the event never reached the rules; an empty list, that none matched.
    obstacle = f"the event never reached the rules: {row.reason}" if row.decisions is None else None
    explained = []
    for rule in config.rules.in_order:
        decision = decisions.get(rule.name)
        explained.append(_explain_rule(rule, event, decision, obstacle))
        if decision and decision["matched"] and rule.stop and rule.is_live:
            obstacle = f"rule {rule.name} matched first, and stops later rules"
    for (kind, name), item in config.unreadable.items():
        if kind == "rule":
            decision = decisions.get(name) or _no_decision(
                name, LIVE, "", f"it cannot be read: {item.problem}"
            )
            explained.append({**decision, "when": "", "conditions": []})
    return explained


def _explain_rule(
    rule: Rule, event: Event, decision: StoredDecision | None, obstacle: str | None
) -> RuleExplanation:
    conditions = conditions_of(rule.compiled, event)
    if decision is None:
        if isinstance(rule.compiled, Expression):
            mismatch = why_not_for(rule, event) or first_failure(conditions)
        else:
            mismatch = f"it does not compile: {rule.compiled}"
        reason = mismatch or obstacle or "it was not tried"
        decision = _no_decision(rule.name, rule.mode, rule.action.kind, reason)
        decision["matched"] = mismatch is None
    return {**decision, "when": rule.when, "conditions": conditions}


def _no_decision(rule: str, mode: str, action: str, reason: str) -> StoredDecision:
    return {
        "rule": rule,
        "mode": mode,
        "action": action,
        "matched": False,
        "error": None,
        "outcome": None,
        "reason": reason,
        "guardrails": [],
    }


_SUPPRESSED = (
    Outcome.REFUSED,
    Outcome.STALE,
    Outcome.SILENCED,
    Outcome.INHIBITED,
    Outcome.DUPLICATE,
)

_KNOWS_OF_FLAPPING = "it already knows that the alert is flapping"
_RESOLVE_IS_HELD = "the alert is flapping, so its resolve is held until it stays resolved"


class ChannelExplanation(TypedDict):
    channel: str
    sent: bool
    status: Status | None
    reason: str
    conditions: list[ConditionResult]
    delivery: DeliveryView | None


def explain_channels(
    config: Config,
    row: StoredEventRow,
    event: Event,
    event_reason: str,
    deliveries: Sequence[DeliveryStatusRow],
) -> list[ChannelExplanation]:
    """`deliveries` are all of the alert's, oldest first."""
    to_everyone = [one for one in deliveries if not one.recipient]
    caused = {one.channel: one for one in to_everyone if one.event_id == row.id}
    earlier = firing_deliveries([one for one in to_everyone if (one.event_id or 0) < row.id])
    announced = {one.channel: one for one in earlier}
    explained: list[ChannelExplanation] = []
    for name, channel in sorted(config.channels.items()):
        conditions = conditions_of(channel.compiled, event)
        if (delivery := caused.get(name)) is not None:
            reason = _why_chosen(config, channel, row, event, delivery) + _grouping(
                channel, delivery
            )
        elif name in announced and event.status == FIRING and row.decisions is not None:
            delivery = announced[name]
            reason = f"event {delivery.event_id} already chose it for this alert"
        elif people := _people_paged(name, row, deliveries):
            reason = f"it has a message for {', '.join(people)}, and none for its own address"
        elif name in kept_quiet_in(row.reason):
            reason = _KNOWS_OF_FLAPPING if event.status == FIRING else _RESOLVE_IS_HELD
        else:
            reason = _why_not_chosen(config, channel, row, event, event_reason, conditions)
        shown = None if delivery is None else present_delivery(delivery)
        explained.append(
            {
                "channel": name,
                "sent": shown is not None and shown["status"] is Status.DELIVERED,
                "status": shown["status"] if shown else None,
                "reason": reason,
                "conditions": conditions,
                "delivery": shown,
            }
        )
    return explained


def _people_paged(
    channel: str, row: StoredEventRow, deliveries: Sequence[DeliveryStatusRow]
) -> list[str]:
    caused = (one for one in deliveries if (one.channel, one.event_id) == (channel, row.id))
    return sorted({one.recipient for one in caused if one.address is not None})


def _why_chosen(
    config: Config, channel: Channel, row: StoredEventRow, event: Event, delivery: DeliveryRow
) -> str:
    if delivery.kind in ACKNOWLEDGEMENT_KINDS:
        return "it was sent the alert, and shows acknowledgements"
    if delivery.note is not None:
        return delivery.note.removesuffix(".")
    if row.cause == Cause.ESCALATED:
        return "a reminder was due"
    if rule := _rule_that_chose(config, channel, row):
        return f"rule {rule} sends to it"
    if delivery.kind == "resolved":
        return "it was chosen when the alert fired"
    if event.for_every_channel:
        return "this alert goes to every other channel"
    threshold = f"it receives {channel.min_severity} and above"
    if channel.compiled is None:
        return threshold
    if (result := result_of(channel.compiled, event)) is True:
        return f"{threshold}, and its condition is true"
    error = result and result.reason
    return f"{threshold}, and its condition had an error, which counts as true ({error})"


def _why_not_chosen(
    config: Config,
    channel: Channel,
    row: StoredEventRow,
    event: Event,
    event_reason: str,
    conditions: list[ConditionResult],
) -> str:
    if not channel.enabled:
        return "it is turned off"
    if event.excluded_channel == channel.name:
        return "the alert is about this channel"
    if event.paged_with is not None and channel.wakes:
        return describe_paged_with(event.paged_with)
    if row.outcome in _SUPPRESSED or row.cause not in ANNOUNCING:
        return f"there was nothing to send: {event_reason}"
    if event.status != FIRING:
        return "it was not chosen when the alert fired"
    if row.decisions is None:
        return f"there was nothing to send: {event_reason}"
    if channel.name in config.router.matching_channels(event) or _rule_that_chose(
        config, channel, row
    ):
        return "it was already chosen for this alert"
    return _why_filtered_out(channel, event, conditions)


def _why_filtered_out(channel: Channel, event: Event, conditions: list[ConditionResult]) -> str:
    if event.rules_only:
        return "only a rule could choose it, and none did"
    if channel.min_severity is None:
        return "no rule chose it, though an escalation or a fallback may use it later"
    if not channel.accepts_severity(event.severity):
        return f"it receives only {channel.min_severity} and above"
    return f"its condition is {first_failure(conditions) or 'false'}"


def _rule_that_chose(config: Config, channel: Channel, row: StoredEventRow) -> str | None:
    decisions = msgspec.convert(row.decisions or [], list[Decision])
    return rule_that_chose(channel.name, decisions, config.items_of("rule"))


def _grouping(channel: Channel, delivery: DeliveryRow) -> str:
    if delivery.group_key is None or delivery.is_summarised or channel.group_by is None:
        return ""
    by = f" by {', '.join(channel.group_by)}" if channel.group_by else ""
    if delivery.group_size is not None:
        return f"; grouped{by}, in a message of {delivery.group_size}"
    return f"; grouped{by}, with a group wait of {format_duration(channel.group_wait)}"


# The checks before any rule: name, outcome if it fails, and reason if it passes.
_CHECKS = (
    ("order", Outcome.STALE, "not older than what is already known"),
    ("silence", Outcome.SILENCED, "not silenced"),
    ("inhibition", Outcome.INHIBITED, "not inhibited by another alert"),
    ("dedup", Outcome.DUPLICATE, "not a duplicate"),
)


class Explanation(TypedDict):
    event: EventView
    outcome: str
    reason: str
    revision: int
    guardrails: list[GuardrailAnswer]
    inhibitions: list[InhibitionExplanation]
    rules: list[RuleExplanation]
    channels: list[ChannelExplanation]


@transactional
def explain_event(work: UnitOfWork, actor: Actor, event_id: int) -> Explanation:
    actor.require(Permission.VIEW)
    row = find_event(work, event_id)
    config = work.runtime.configs.as_it_was(work, row.revision)
    event = event_from(row.body)
    shown = present_event(row)
    update_reasons(work, [shown])
    deliveries = deliveries_of(work, [row.alert_id]).get(row.alert_id, [])
    return {
        "event": shown,
        "outcome": row.outcome,
        "reason": shown["reason"],
        "revision": row.revision,
        "guardrails": _check_results(row),
        "inhibitions": explain_inhibitions(config, row, event),
        "rules": explain_rules(config, row, event),
        "channels": explain_channels(config, row, event, shown["reason"], deliveries),
    }


def _check_results(row: StoredEventRow) -> list[GuardrailAnswer]:
    if row.cause not in ANNOUNCING:
        return []
    answers: list[GuardrailAnswer] = []
    for name, outcome_if_failed, reason_if_passed in _CHECKS:
        if row.outcome == outcome_if_failed:
            return [*answers, {"name": name, "passed": False, "reason": row.reason}]
        answers.append({"name": name, "passed": True, "reason": reason_if_passed})
    return answers
