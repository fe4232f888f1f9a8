"""Reads labels and annotations from the shapes in which senders write their tags."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from app.base.errors import Unreadable
from app.domain.sources.body import parse_json
from app.domain.sources.values import lower_keys, map_of, text_of

# An empty label counts as absent, so a tag without a value gets this one.
PRESENT = "true"
MOST_TAGS = 10_000

_NAME_FIELDS = ("key", "name", "tag", "label")
_SEPARATOR = re.compile("[:=]")
_BETWEEN_TAGS = re.compile("[,\n]")


def read_tags(value: Any) -> tuple[dict[str, str], list[Any]]:
    """The tags by name, and the entries that are not tags. A repeated name gets all its values."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(Unreadable):
            value = parse_json(value.encode(), "")
    if value is None or isinstance(value, dict):
        return map_of(value), []
    entries = _entries(value)
    found: dict[str, dict[str, None]] = {}
    unread = []
    for entry in entries[:MOST_TAGS]:
        pairs = list(_pairs(entry))
        if not pairs or not all(name.strip() for name, _ in pairs):
            unread.append(entry)
            continue
        for name, item in pairs:
            if item is not None:
                found.setdefault(name.strip(), {})[text_of(item) or PRESENT] = None
    return {name: ",".join(texts) for name, texts in found.items()}, unread + entries[MOST_TAGS:]


def _entries(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if not isinstance(value, str):
        return [value]
    entries: list[str] = []
    for part in _BETWEEN_TAGS.split(value, MOST_TAGS):
        words = part.split(maxsplit=MOST_TAGS)
        # "env:prod team:db" is two tags, and "os:Mac OS X" is one.
        are_tags = all(_SEPARATOR.search(word[1:-1]) for word in words)
        entries += words if are_tags else [part.strip()]
    return entries


def _pairs(entry: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(entry, str):
        name, *text = _SEPARATOR.split(entry, maxsplit=1)
        yield name, "".join(text).strip()
    elif isinstance(entry, list):
        if len(entry) == 2 and isinstance(entry[0], str):
            yield entry[0], entry[1]
    elif isinstance(entry, dict):
        yield from _pairs_in_object(entry)


def _pairs_in_object(entry: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    fields = lower_keys(entry)
    name = next((fields[field] for field in _NAME_FIELDS if field in fields), None)
    if name is None:
        # Such as {"team": "db"}. With more fields, it is not clear which is the name.
        if len(entry) == 1 and "value" not in fields:
            yield from entry.items()
    elif isinstance(name, str) and ("value" in fields or len(fields) == 1):
        yield name, fields.get("value", "")
