"""Conditions as configuration holds them, and choosing among many by an event."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from app.base.errors import Invalid
from app.base.fields import Text, doc
from app.domain.events.model import Event
from app.domain.expressions.compiling import LONGEST_EXPRESSION
from app.domain.expressions.expression import Errored, Expression
from app.domain.expressions.syntax import BadExpression
from app.domain.matching.index import Index

T = TypeVar("T")

# A stored condition may stop compiling after an upgrade, so the error is a value too.
Compiled = Expression | BadExpression


class ConditionField(Text):
    def __init__(self, description: str, **options: Any) -> None:
        described = doc(f"A CEL condition over `event`. {description}".strip())
        super().__init__(LONGEST_EXPRESSION, metadata=described, **options)


class Selector(Generic[T]):
    """Finds the items whose condition an event meets."""

    def __init__(self, conditions: Iterable[tuple[T, Compiled]], *, on_error: bool) -> None:
        """`on_error` is whether a condition that fails to evaluate counts as a match."""
        self._on_error = on_error
        self._index = Index(
            [
                ((item, compiled), compiled.clauses if isinstance(compiled, Expression) else [])
                for item, compiled in conditions
            ]
        )

    def matching(self, event: Event) -> list[T]:
        return [
            item
            for item, compiled in self._index.candidates(event)
            if (result := result_of(compiled, event)) is True or (self._on_error and result)
        ]


def for_routing(text: str) -> Compiled:
    """A missing label reads as "", so that no notification is lost."""
    return _compiled(text, missing_is_empty=True)


def for_acting(text: str) -> Compiled:
    """A missing label is an error, so that it starts no job and inhibits no alert."""
    return _compiled(text, missing_is_empty=False)


def result_of(compiled: Compiled, event: Event) -> bool | Errored:
    if isinstance(compiled, BadExpression):
        return Errored(f"it does not compile: {compiled}")
    return compiled.evaluate(event)


def check_compiled(field: str, compiled: Compiled | None) -> None:
    if isinstance(compiled, BadExpression):
        raise Invalid(field, str(compiled))


def _compiled(text: str, *, missing_is_empty: bool) -> Compiled:
    try:
        return Expression(text, missing_is_empty=missing_is_empty)
    except BadExpression as problem:
        return problem
