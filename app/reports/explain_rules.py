"""What each rule decided about an event, or why it did not apply."""

from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.domain.expressions.expression import Expression
from app.domain.rules.model import LIVE, Rule
from app.domain.rules.ruleset import why_not_for
from app.reports.explain_conditions import ConditionResult, conditions_of, first_failure
from app.store.rows import StoredDecision, StoredEventRow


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
    for (kind, name), problem in config.unreadable.items():
        if kind == "rule":
            decision = decisions.get(name) or _no_decision(
                name, LIVE, "", f"it cannot be read: {problem}"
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
