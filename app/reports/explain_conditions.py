"""An expression's parts, each with its result and the values that it read."""

from typing import TypedDict

from app.domain.events.model import Event
from app.domain.expressions.conditions import Compiled
from app.domain.expressions.expression import Errored, Expression
from app.domain.matching.fields import reader_of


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
