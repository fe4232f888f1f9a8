"""What each rule made of an event, or why it did not apply."""

from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.domain.expressions.expression import Expression
from app.domain.rules.model import LIVE, Rule
from app.domain.rules.ruleset import why_not_for
from app.reports.explain_conditions import conditions_of, first_failure
from app.store.db import AnyRow
from app.store.paging import View

_UNREADABLE: View = {
    "when": "",
    "mode": LIVE,
    "action": "",
    "conditions": [],
    "matched": False,
    "error": None,
    "outcome": None,
    "guardrails": [],
}


def explain_rules(config: Config, row: AnyRow, event: Event) -> list[View]:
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
            reason = f"it cannot be read: {problem}"
            explained.append(
                {"rule": name, **_UNREADABLE, "reason": reason, **decisions.get(name, {})}
            )
    return explained


def _explain_rule(rule: Rule, event: Event, decision: View | None, obstacle: str | None) -> View:
    conditions = conditions_of(rule.compiled, event)
    shown = {"rule": rule.name, "when": rule.when, "mode": rule.mode, "conditions": conditions}
    if decision is not None:
        return {**shown, **decision}
    if isinstance(rule.compiled, Expression):
        reason = why_not_for(rule, event) or first_failure(conditions)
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
