"""The CEL of mappings: `body` and `item`, the string functions, and a few for reading JSON."""

import json
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
import re2
from cel_expr_python import cel
from cel_expr_python.ext import ext_encoders, ext_strings

from app.base.errors import TooLarge
from app.domain.expressions.compiling import positioned
from app.domain.expressions.cost import Problem, check_cost
from app.domain.expressions.syntax import (
    BadExpression,
    Node,
    operands,
    text_literal,
    tree_of,
    walk,
)
from app.domain.matching.fields import compile_pattern
from app.domain.sources.body import parse_json

LARGEST_MAPPED_BODY = 1024 * 1024
# How many times longer the string functions of one expression may make a text.
MOST_GROWTH = 64


class Failed(Exception):
    """An expression has no value for this body."""


class Program:
    def __init__(self, text: str) -> None:
        try:
            self._program = _ENVIRONMENT.compile(text)
        except RuntimeError as error:
            line, column, problem = positioned(str(error))
            raise BadExpression(line, column, f"{problem}. It can read body and item.") from None
        tree = tree_of(self._program)
        check_cost(tree, text)
        nodes = list(walk(tree.expr))
        for node, problem in _text_problems(nodes):
            raise BadExpression.at(node, tree, text, problem)
        self.reads_item = any(node.ident_expr.name == "item" for node in nodes)
        # Every word by which it may pick a field.
        self.words = {
            word
            for node in nodes
            for word in (node.select_expr.field or text_literal(node) or "").split(".")
        }

    def value(self, body: Any, item: Any) -> Any:
        """A JSON value that can be stored, or else the failure."""
        try:
            result = self._program.eval(_ENVIRONMENT.Activation({"body": body, "item": item}))
            if result.type() == cel.Type.ERROR:
                return Failed(result.value().partition(": ")[2][:200])
            return parse_json(msgspec.json.encode(result.plain_value()), "")
        except (RuntimeError, TypeError) as error:
            return Failed(str(error)[:200])


def for_cel(document: Any) -> Any:
    """Parsed JSON, with numbers that CEL can compare."""
    text = msgspec.json.encode(document)
    if len(text) > LARGEST_MAPPED_BODY:
        raise TooLarge("A source with a mapping takes at most 1 MiB. Send smaller requests.")
    # One integer that CEL cannot hold would fail every expression.
    return json.loads(text, parse_int=lambda digits: digits if len(digits) > 18 else int(digits))


def _decode_json(text: str) -> Any:
    return for_cel(parse_json(text.encode(), "This is the text that json.decode was given."))


def _get(value: Any, path: str, default: Any = "") -> Any:
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return default if value is None or value == "" else value


def _extract(text: str, pattern: str) -> str:
    match = _capturing(pattern).search(text)
    return (match[1 if match.re.groups else 0] or "") if match else ""


@lru_cache(maxsize=256)
def _capturing(pattern: str) -> Any:
    return re2.compile(pattern)


def _text_problems(nodes: list[Node]) -> Iterator[Problem]:
    """With text from the body in these places, one post could use up the memory."""
    growth = 1
    for call in nodes:
        function, arguments = call.call_expr.function, operands(call)
        if function in ("replace", "join", "extract"):
            written = arguments[1:3]
        else:
            written = arguments[:1] if function == "format" else []
        texts = [text for text in map(text_literal, written) if text is not None]
        if len(texts) < len(written):
            yield call, f"write the text that {function} is given in quotes, not as a field."
        elif function == "extract":
            try:
                compile_pattern(texts[0])
            except ValueError as error:
                yield call, f"{error}. Write it in RE2 syntax."
        elif function == "replace":
            growth *= (
                math.ceil(len(texts[1]) / len(texts[0]) if texts[0] else len(texts[1]) + 1) or 1
            )
        elif function == "join":
            growth *= len("".join(texts)) or 1
        if growth > MOST_GROWTH:
            yield call, f"this could make a text over {MOST_GROWTH} times longer. Insert less."


def _functions() -> cel.CelExtension:
    text, anything = cel.Type.STRING, cel.Type.DYN
    overloads = {
        "json.decode": [cel.Overload("json_decode", anything, [text], impl=_decode_json)],
        "get": [
            cel.Overload("get", anything, [anything, text], impl=_get),
            cel.Overload("get_or_default", anything, [anything, text, anything], impl=_get),
        ],
        "extract": [cel.Overload("extract", text, [text, text], is_member=True, impl=_extract)],
        "lower": [cel.Overload("lower", text, [text], is_member=True, impl=str.lower)],
        "upper": [cel.Overload("upper", text, [text], is_member=True, impl=str.upper)],
    }
    return cel.CelExtension("mapping", [cel.FunctionDecl(*one) for one in overloads.items()])


# Not CEL's optional values: the library crashes the process when a result holds one.
_ENVIRONMENT = cel.NewEnv(
    variables={"body": cel.Type.DYN, "item": cel.Type.DYN},
    extensions=[ext_strings.ExtStrings(), ext_encoders.ExtEncoders(), _functions()],
)
