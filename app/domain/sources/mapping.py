"""Turns any JSON into the generic shape, with an operator's CEL expressions."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from cel_expr_python import cel
from marshmallow import fields, post_load, validate

from app.base.errors import Invalid, TooLarge, Unreadable
from app.base.fields import HelpfulSchema, JsonObject, Text, doc
from app.domain.expressions.compiling import LONGEST_EXPRESSION, positioned
from app.domain.expressions.cost import check_cost
from app.domain.expressions.syntax import BadExpression, tree_of, walk
from app.domain.sources.body import check_count
from app.domain.sources.values import UNNAMED, object_of

LARGEST_MAPPED_BODY = 1024 * 1024
MOST_SECONDS = 5
ERROR_ANNOTATION = "tocsin_mapping"

_FIELDS = (
    "name",
    "status",
    "severity",
    "host",
    "instance",
    "fingerprint",
    "summary",
    "url",
    "starts_at",
    "ends_at",
)
_MAPS = ("labels", "annotations")
_ENVIRONMENT = cel.NewEnv(variables={"body": cel.Type.DYN, "item": cel.Type.DYN})


class _Failed(Exception):
    pass


class _Program:
    def __init__(self, text: str) -> None:
        try:
            self._program = _ENVIRONMENT.compile(text)
        except RuntimeError as error:
            line, column, problem = positioned(str(error))
            raise BadExpression(line, column, f"{problem}. It can read body and item.") from None
        tree = tree_of(self._program)
        check_cost(tree, text)
        self.reads_item = any(node.ident_expr.name == "item" for node in walk(tree.expr))

    def value(self, body: Any, item: Any) -> Any:
        try:
            result = self._program.eval(_ENVIRONMENT.Activation({"body": body, "item": item}))
        except RuntimeError as error:
            raise _Failed(str(error)) from None
        if result.type() == cel.Type.ERROR:
            raise _Failed(result.value().partition(": ")[2][:200])
        value = result.plain_value()
        return value.isoformat() if isinstance(value, datetime) else value


@dataclass(frozen=True)
class BodyMapping:
    """Expressions by field. Those under labels and annotations are by name."""

    spec: Mapping[str, Any]

    def validate(self) -> None:
        for path, text in self._texts():
            try:
                _Program(text)
            except BadExpression as problem:
                raise Invalid(f"mapping.{'.'.join(path)}", str(problem)) from None

    def entries(self, document: Any) -> list[dict[str, Any]]:
        body = _with_plain_numbers(document)
        items = self._items(body)
        check_count(items)
        programs = {path: one for path, one in self._programs.items() if path != ("each",)}
        # Handing the body to CEL takes time in its size, so that is done once where possible.
        shared = {
            path: _try(one, body, None) for path, one in programs.items() if not one.reads_item
        }
        entries, deadline = [], time.thread_time() + MOST_SECONDS
        for item in items:
            if time.thread_time() > deadline:
                raise TooLarge(
                    "Mapping this body takes too long. Send fewer alerts in each request."
                )
            own = {path: _try(one, body, item) for path, one in programs.items() if one.reads_item}
            entries.append(_entry_of({**shared, **own}))
        return entries

    def _items(self, body: Any) -> list[Any]:
        if (each := self._programs.get(("each",))) is None:
            return body if isinstance(body, list) else [body]
        items = _try(each, body, None)
        if not isinstance(items, list):
            cause = f": {items}" if isinstance(items, _Failed) else ""
            raise Unreadable(f"The source's mapping.each gives no list for this body{cause}.")
        return items

    @cached_property
    def _programs(self) -> dict[tuple[str, ...], _Program]:
        return {path: _Program(text) for path, text in self._texts()}

    def _texts(self) -> Iterator[tuple[tuple[str, ...], str]]:
        for field, value in self.spec.items():
            if field in _MAPS:
                yield from (((field, name), text) for name, text in value.items())
            else:
                yield (field,), value

    def __getitem__(self, field: str) -> Any:
        return self.spec[field]


def _try(program: _Program, body: Any, item: Any) -> Any:
    try:
        return program.value(body, item)
    except _Failed as failure:
        return failure


def _entry_of(values: dict[tuple[str, ...], Any]) -> JsonObject:
    """A field whose expression fails is left empty, and the alert says so."""
    failures = {path: value for path, value in values.items() if isinstance(value, _Failed)}
    found = {path: value for path, value in values.items() if path not in failures}
    entry: dict[str, Any] = {field: found.get((field,)) for field in _FIELDS}
    for group in _MAPS:
        named = {path[1]: value for path, value in found.items() if path[0] == group}
        entry[group] = {**object_of(found.get((f"{group}_from",))), **named}
    if failures:
        problems = (f"{'.'.join(path)}: {failure}" for path, failure in failures.items())
        entry["annotations"][ERROR_ANNOTATION] = "; ".join(problems)
    entry["name"] = entry["name"] or entry["summary"] or UNNAMED
    plain: dict[str, Any] = msgspec.to_builtins(entry, str_keys=True)
    return plain


def _with_plain_numbers(document: Any) -> Any:
    text = msgspec.json.encode(document)
    if len(text) > LARGEST_MAPPED_BODY:
        raise TooLarge("A source with a mapping takes at most 1 MiB. Send smaller requests.")
    # One integer that CEL cannot hold would fail every expression.
    return json.loads(text, parse_int=lambda digits: digits if len(digits) > 18 else int(digits))


def _expression(description: str = "") -> Text:
    return Text(LONGEST_EXPRESSION, metadata=doc(description or "CEL over `body` and `item`."))


def _expressions() -> fields.Dict:
    return fields.Dict(Text(256), _expression(), validate=validate.Length(max=50))


class MappingSchema(HelpfulSchema):
    class Meta:
        include = {field: _expression() for field in _FIELDS}  # noqa: RUF012

    each = _expression("The list of items. By default, the body or each of its elements.")
    labels = _expressions()
    labels_from = _expression("A map whose entries all become labels.")
    annotations = _expressions()
    annotations_from = _expression("A map whose entries all become annotations.")

    @post_load
    def _build(self, spec: dict[str, Any], **_: Any) -> BodyMapping:
        return BodyMapping(spec)
