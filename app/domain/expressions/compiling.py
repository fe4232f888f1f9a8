"""Type-checks an expression, and turns CEL's errors into advice."""

import difflib
import re
from typing import Any

from cel_expr_python import cel

from app.domain.expressions.environment import ENVIRONMENT
from app.domain.expressions.syntax import BadExpression
from app.domain.matching.names import MAP_FIELDS, TEXT_FIELDS

LONGEST_EXPRESSION = 4096

_FIELDS = (*TEXT_FIELDS, *MAP_FIELDS)
_EXAMPLE = "event.name == 'DiskFull' && event.labels.team == 'db'"
_TOO_DEEP = "this is nested too deeply. Write it with fewer brackets"
_POSITIONED = re.compile(r"<input>:(\d+):(\d+): (.*)")
_UNKNOWN_FIELD = re.compile(r"undefined field '(\w+)'")
_UNKNOWN_NAME = re.compile(r"undeclared reference to '(\w+)")


def compile_condition(text: str) -> Any:
    try:
        program = ENVIRONMENT.compile(text)
    except RuntimeError as error:
        raise _explained(str(error)) from None
    if program.return_type() != cel.Type.BOOL:
        gives = program.return_type().name().lower()
        problem = f"this gives {gives}, not a boolean. Write a comparison, such as {_EXAMPLE}"
        raise BadExpression(1, 1, problem)
    return program


def positioned(error: str) -> tuple[int, int, str]:
    """The line, the column and the problem in one of CEL's errors."""
    found = _POSITIONED.search(error)
    if found is None:
        return 1, 1, _TOO_DEEP
    return int(found[1]), int(found[2]), found[3]


def _explained(error: str) -> BadExpression:
    line, column, problem = positioned(error)
    return BadExpression(line, column, _advice(problem))


def _advice(problem: str) -> str:
    if unknown := _UNKNOWN_FIELD.match(problem):
        name = unknown[1]
        remedy = _nearest(name) or f"For a label, write event.labels.{name}."
        return f"an event has no field {name}. {remedy} Its fields are {', '.join(_FIELDS)}."
    if unknown := _UNKNOWN_NAME.match(problem):
        name = unknown[1]
        remedy = _nearest(name) or "The only variable is event; put text in quotes."
        return f"{name} is not a known variable or function. {remedy}"
    if "overload" in problem:
        return f"{problem}. Every field and label is text: quote the value, or convert with int()."
    return f"{problem}. An expression looks like {_EXAMPLE}"


def _nearest(name: str) -> str | None:
    close = difflib.get_close_matches(name.lower(), _FIELDS, n=1, cutoff=0.7)
    return f"Did you mean event.{close[0]}?" if close else None
