"""Why an event met the fate it did, under the rules as they were at the time."""

from app.access.roles import Actor, Permission
from app.db import AnyRow
from app.events.model import Cause, Event, Outcome, event_from
from app.events.service import find_event, present_event
from app.expressions.expression import Errored, Expression
from app.matching.fields import reader_of
from app.paging import View
from app.rules.model import Rule
from app.rules.ruleset import why_not_for
from app.runtime import Work, transactional

# What is asked of the event itself, before any rule, and what each says when it lets it pass.
_GATES = (
    ("order", Outcome.STALE, "not older than what is already known"),
    ("silence", Outcome.SILENCED, "no silence held it"),
    ("dedup", Outcome.DUPLICATE, "not a duplicate"),
)


@transactional
def explain_event(work: Work, actor: Actor, event_id: int) -> View:
    actor.require(Permission.VIEW)
    row = find_event(work, event_id)
    config = work.runtime.configs.as_it_was(work, row.revision)
    event = event_from(row.body)
    decisions = {decision["rule"]: decision for decision in row.decisions or []}
    # Null means that the event never reached the rules; an empty list, that none matched.
    obstacle = f"the event never reached the rules: {row.reason}" if row.decisions is None else None
    explained = []
    for rule in config.rules.in_order:
        decision = decisions.get(rule.name)
        explained.append(_explain_rule(rule, event, decision, obstacle))
        if decision and decision["matched"] and rule.stop and rule.is_live:
            obstacle = f"rule {rule.name} matched first, and stops later rules"
    return {
        "event": present_event(row),
        "outcome": row.outcome,
        "reason": row.reason,
        "revision": row.revision,
        "guardrails": _gate_answers(row),
        "rules": explained,
    }


def _gate_answers(row: AnyRow) -> list[View]:
    if row.cause not in (Cause.RECEIVED, Cause.REVIEWED, Cause.OVERDUE):
        return []
    answers: list[View] = []
    for name, refusal, consent in _GATES:
        if row.outcome == refusal:
            return [*answers, {"name": name, "passed": False, "reason": row.reason}]
        answers.append({"name": name, "passed": True, "reason": consent})
    return answers


def _explain_rule(rule: Rule, event: Event, decision: View | None, obstacle: str | None) -> View:
    shown: View = {"rule": rule.name, "when": rule.when, "mode": rule.mode, "conditions": []}
    if isinstance(rule.compiled, Expression):
        shown["conditions"] = [_condition(part, event) for part in rule.compiled.conditions]
    if decision is not None:
        return {**shown, **decision}
    failed = [
        part["error"] or f"false: {part['expression']}"
        for part in shown["conditions"]
        if not part["passed"]
    ]
    if isinstance(rule.compiled, Expression):
        reason = why_not_for(rule, event) or next(iter(failed), None)
    else:
        reason = f"it does not compile: {rule.compiled}"
    return {
        **shown,
        "action": rule.action.kind,
        "matched": reason is None,
        "error": None,
        "outcome": None,
        "reason": reason or obstacle or "it was not tried",
        "guardrails": [],
    }


def _condition(condition: Expression, event: Event) -> View:
    result = condition.evaluate(event)
    return {
        "expression": condition.text,
        "passed": result is True,
        "error": result.reason if isinstance(result, Errored) else None,
        "values": {f"event.{field}": reader_of(field)(event) for field in condition.fields},
    }
