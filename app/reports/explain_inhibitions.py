"""Why each inhibition did, or did not, inhibit an event."""

from typing import TypedDict

from app.domain.config.snapshot import Config
from app.domain.events.model import Event, Outcome
from app.domain.expressions.conditions import result_of
from app.domain.matching.fields import reader_of
from app.domain.policies.inhibition import Inhibition
from app.reports.explain_conditions import ConditionResult, conditions_of, first_failure
from app.store.rows import StoredEventRow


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
