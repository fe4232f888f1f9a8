"""What one rule did with one event. It is stored on the event's row."""

from collections.abc import Iterable, Mapping

import msgspec

from app.domain.events.model import Outcome
from app.domain.rules.guardrails import GuardrailResult
from app.domain.rules.model import Rule


class Decision(msgspec.Struct, kw_only=True, gc=False):
    rule: str
    mode: str
    action: str
    # False when the expression errored.
    matched: bool
    error: str | None
    outcome: Outcome
    reason: str
    guardrails: list[GuardrailResult]
    job_id: int | None = None


def rule_that_chose(
    channel: str, decisions: Iterable[Decision], rules: Mapping[str, Rule]
) -> str | None:
    for decision in decisions:
        # The rule may have been deleted, or be unreadable.
        rule = rules.get(decision.rule)
        if (
            rule
            and decision.outcome is Outcome.NOTIFIED
            and rule.is_live
            and channel in rule.channels
        ):
            return rule.name
    return None
