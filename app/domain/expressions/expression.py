"""A checked condition over an event."""

import re
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from app.domain.events.model import Event
from app.domain.expressions.clauses import clauses_of
from app.domain.expressions.compiling import compile_condition
from app.domain.expressions.cost import can_be_slow, check_cost
from app.domain.expressions.environment import ENVIRONMENT, activation_of
from app.domain.expressions.missing import with_missing_as_empty
from app.domain.expressions.syntax import (
    AND,
    BadExpression,
    Node,
    children,
    field_read_by,
    serialized,
    tree_of,
)
from app.domain.matching.fields import reader_of
from app.domain.matching.index import Clause
from app.domain.matching.names import MAP_FIELDS, TEXT_FIELDS

# Of this thread's processor time, so that a busy machine cannot change a decision.
MOST_SECONDS = 0.1

_DIFFER_BY_ALERT = {"host", "instance", "fingerprint", "labels.host", "labels.instance"}
_MISSING_KEY = re.compile(r'Key not found in map ?: "(.*)"')


@dataclass(frozen=True)
class Errored:
    """The expression gave neither true nor false."""

    reason: str


class Expression:
    def __init__(self, text: str, *, missing_is_empty: bool) -> None:
        """Raises BadExpression if the text is not a well-typed, affordable condition."""
        self.text = text
        self._missing_is_empty = missing_is_empty
        self._program = compile_condition(text)
        self._tree = tree_of(self._program)
        check_cost(self._tree, text)
        self._is_timed = can_be_slow(self._tree)
        if missing_is_empty:
            self._program = ENVIRONMENT.deserialize(serialized(with_missing_as_empty(self._tree)))
        # The fields that it reads. Its result depends on nothing else.
        self.fields = list(dict.fromkeys(_fields_in(self._tree.expr)))
        self._readers = [reader_of(field) for field in self.fields]
        self._is_remembered = not any(map(_may_be_long, self.fields))

    def evaluate(self, event: Event) -> bool | Errored:
        # In CEL one false condition decides, whatever the others give.
        for condition in self._remembered_conditions:
            if condition.evaluate(event) is False:
                return False
        values = tuple([read(event) for read in self._readers])
        return _remembered(self, values) if self._is_remembered else self.result_for(values)

    def result_for(self, values: tuple[Any, ...]) -> bool | Errored:
        activation = activation_of(self.fields, values)
        began = time.thread_time() if self._is_timed else 0
        try:
            result = self._program.eval(activation).value()
        except RuntimeError as error:
            result = str(error)
        if self._is_timed and time.thread_time() - began > MOST_SECONDS:
            return Errored(f"it ran for longer than {MOST_SECONDS * 1000:.0f} ms")
        # CEL returns an error as a string, which is truthy.
        return result if isinstance(result, bool) else _errored(str(result))

    @cached_property
    def clauses(self) -> list[Clause]:
        return clauses_of(self._tree.expr)

    @cached_property
    def conditions(self) -> list["Expression"]:
        """The parts that && joins at its top level, each in its author's own words."""
        root = self._tree.expr
        if root.call_expr.function != AND:
            return [self]
        operator = self._tree.source_info.positions[root.id]
        halves = (self.text[:operator], self.text[operator + len("&&") :])
        # The halves do not compile if the whole is in brackets. Then look inside those.
        for texts in (halves, (self.text.strip()[1:-1],)):
            try:
                parts = [self._like(text) for text in texts]
            except BadExpression:
                continue
            return [condition for part in parts for condition in part.conditions]
        return [self]

    @cached_property
    def _remembered_conditions(self) -> list["Expression"]:
        """The parts that probably have a cached result, when the whole probably does not."""
        if self._is_often_asked_again:
            return []
        return [condition for condition in self.conditions if condition._is_often_asked_again]

    @property
    def _is_often_asked_again(self) -> bool:
        return self._is_remembered and _DIFFER_BY_ALERT.isdisjoint(self.fields)

    def _like(self, text: str) -> "Expression":
        return Expression(text.strip(), missing_is_empty=self._missing_is_empty)


# Alerts repeat, and most rules read a few labels that have few values.
_remembered = lru_cache(maxsize=16384)(Expression.result_for)


def _may_be_long(field: str) -> bool:
    return field in ("summary", "labels") or field.startswith("annotations")


def _fields_in(node: Node) -> list[str]:
    if node.ident_expr.name == "event":
        return [*TEXT_FIELDS, *MAP_FIELDS]
    if field := field_read_by(node):
        return [field]
    return [field for child in children(node) for field in _fields_in(child)]


def _errored(message: str) -> Errored:
    if missing := _MISSING_KEY.search(message):
        return Errored(f"the event has no label or annotation {missing[1][:200]}")
    return Errored(message.partition(": ")[2][:200] or message[:200])
