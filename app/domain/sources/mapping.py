"""Turns any JSON into events, with an operator's CEL expressions."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
from marshmallow import fields, post_load, validate

from app.base.errors import Invalid, TooLarge, Unreadable
from app.base.fields import HelpfulSchema, JsonObject, Text, doc
from app.domain.events.model import STATUSES, Event
from app.domain.events.severity import plain_word
from app.domain.expressions.compiling import LONGEST_EXPRESSION
from app.domain.expressions.syntax import BadExpression
from app.domain.sources.body import check_count
from app.domain.sources.mapping_language import Failed, Program, for_cel
from app.domain.sources.model import Source
from app.domain.sources.own_shape import MAPS, counts_as_firing, event_of, readable_tags
from app.domain.sources.values import map_of, short_hash, text_of

MOST_SECONDS = 5
ERROR_ANNOTATION = "tocsin_mapping"
NO_ITEMS = "The source's mapping.each gives an empty list for this body."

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
# What these read differs between an alert's firing and its resolve.
_CHANGING = ("status", "severity", "starts_at", "ends_at", "annotations", "annotations_from")

Path = tuple[str, ...]


@dataclass(frozen=True)
class BodyMapping:
    """Expressions by field. Those under labels and annotations are by name."""

    spec: Mapping[str, Any]

    def validate(self) -> None:
        for path, text in self._texts():
            try:
                Program(text)
            except BadExpression as problem:
                raise Invalid(f"mapping.{'.'.join(path)}", str(problem)) from None

    def overridden_by(self, other: "BodyMapping") -> "BodyMapping":
        maps = {group: {**self.spec.get(group, {}), **other.spec.get(group, {})} for group in MAPS}
        return BodyMapping({**self.spec, **other.spec, **maps})

    def why_ignored(self) -> str | None:
        """For a body that gave no events. Without `each`, that body is itself an empty list."""
        return NO_ITEMS if "each" in self.spec else None

    def events(self, source: Source, document: Any) -> list[Event]:
        body = for_cel(document)
        items = self._items(body)
        check_count(items)
        programs = {path: one for path, one in self._programs.items() if path != ("each",)}
        # Handing the body to CEL takes time in its size, so that is done once where possible.
        shared = {
            path: one.value(body, None) for path, one in programs.items() if not one.reads_item
        }
        events, deadline = [], time.thread_time() + MOST_SECONDS
        for item in items:
            if time.thread_time() > deadline:
                raise TooLarge(
                    "Mapping this body takes too long. Send fewer alerts in each request."
                )
            own = {path: one.value(body, item) for path, one in programs.items() if one.reads_item}
            events.append(self._event(source, {**shared, **own}, item))
        return events

    def _event(self, source: Source, values: dict[Path, Any], item: Any) -> Event:
        entry, problems = _entry_of(values)
        is_named = entry["name"] or entry["summary"]
        is_known_by_host = entry["host"] and not self.spec.keys() & {"name", "summary"}
        if not (is_named or is_known_by_host or entry["fingerprint"]):
            # The mapping does not say what this is about, so only the item itself can.
            lasting = _without(item, self._changing_words)
            entry["fingerprint"] = short_hash(msgspec.json.encode(lasting, order="sorted").decode())
        return event_of(source, entry, problems, ERROR_ANNOTATION)

    def _items(self, body: Any) -> list[Any]:
        if (each := self._programs.get(("each",))) is None:
            return body if isinstance(body, list) else [body]
        items = each.value(body, None)
        if not isinstance(items, list):
            cause = f": {items}" if isinstance(items, Failed) else ""
            raise Unreadable(f"The source's mapping.each gives no list for this body{cause}.")
        plain: list[Any] = for_cel(items)
        return plain

    @cached_property
    def _programs(self) -> dict[Path, Program]:
        return {path: Program(text) for path, text in self._texts()}

    @cached_property
    def _changing_words(self) -> set[str]:
        changing = (one for path, one in self._programs.items() if path[0] in _CHANGING)
        return {word for one in changing for word in one.words}

    def _texts(self) -> Iterator[tuple[Path, str]]:
        for field, value in self.spec.items():
            if field in MAPS:
                yield from (((field, name), text) for name, text in value.items())
            else:
                yield (field,), value

    def __getitem__(self, field: str) -> Any:
        return self.spec[field]


def _entry_of(values: dict[Path, Any]) -> tuple[JsonObject, list[str]]:
    """The event's fields, and what is wrong with them. A field that fails is left empty."""
    failures = {path: value for path, value in values.items() if isinstance(value, Failed)}
    found = {path: value for path, value in values.items() if path not in failures}
    problems = [f"{'.'.join(path)}: {failure}" for path, failure in failures.items()]
    entry: JsonObject = {field: text_of(found.get((field,))) for field in _FIELDS}
    for group in MAPS:
        named = {path[1]: value for path, value in found.items() if path[0] == group}
        listed = readable_tags(f"{group}_from", found.get((f"{group}_from",)), problems)
        entry[group] = {**listed, **map_of(named)}
    if plain_word(entry["status"]) not in ("", *STATUSES):
        problems.append(counts_as_firing(entry["status"]))
    return entry, problems


def _without(value: Any, names: Collection[str]) -> Any:
    """Without the plain values of those fields, at any depth."""
    if not isinstance(value, dict):
        return value
    return {
        name: _without(item, names)
        for name, item in value.items()
        if name not in names or isinstance(item, dict)
    }


def _expression(description: str = "") -> Text:
    return Text(LONGEST_EXPRESSION, metadata=doc(description or "CEL over `body` and `item`."))


def _expressions() -> fields.Dict:
    return fields.Dict(Text(256), _expression(), validate=validate.Length(max=50))


class MappingSchema(HelpfulSchema):
    class Meta:
        include = {field: _expression() for field in _FIELDS}  # noqa: RUF012

    each = _expression("The list of items. By default, the body or each of its elements.")
    labels = _expressions()
    labels_from = _expression("Tags that all become labels: a map, a list, or `key:value` text.")
    annotations = _expressions()
    annotations_from = _expression("The same, for annotations.")

    @post_load
    def _build(self, spec: dict[str, Any], **_: Any) -> BodyMapping:
        return BodyMapping(spec)
