"""The allow-list: which fields of a log line may be kept, and what each must look like."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

Value = str | int


def _text(pattern: str) -> Callable[[Any], Value | None]:
    expression = re.compile(pattern)
    return lambda value: value if type(value) is str and expression.fullmatch(value) else None


def _integer(least: int, most: int) -> Callable[[Any], Value | None]:
    def read(value: Any) -> int | None:
        # The body's numbers arrive as their own spelling.
        spelling = bytes(value).decode() if isinstance(value, msgspec.Raw) else ""
        is_whole = re.fullmatch(r"-?[0-9]{1,18}", spelling)
        return int(spelling) if is_whole and least <= int(spelling) <= most else None

    return read


# None of these can hold a sentence, an address or an amount with a fraction.
SHAPES = {
    "id": _text("[0-9a-f]{32}"),
    "count": _integer(0, 2**53),
    "code": _integer(-(2**31), 2**31 - 1),
    "word": _text("[a-z][a-z0-9_]{0,39}"),
    "name": _text("[A-Za-z0-9._-]{1,64}"),
    "currency": _text("[A-Z]{3}"),
    "site": _text("[A-Za-z0-9._/<>-]{1,120}:[0-9]{1,7}"),
}

_DEFAULTS_BY_SHAPE = {
    "id": "order order_id refund_id event",
    "count": "count step from_height to_height unused passes",
    "code": "code",
    "word": "reason method result low high",
    "name": "endpoint logger service host exception",
    "currency": "asset currency",
    "site": "site",
}
DEFAULT_FIELDS = {key: shape for shape, keys in _DEFAULTS_BY_SHAPE.items() for key in keys.split()}


def allowed(fields: Mapping[str, Any], allow_list: Mapping[str, str]) -> dict[str, Value]:
    """The fields that are on the list and have their key's shape, sorted by key."""
    listed = sorted(fields.keys() & allow_list.keys())
    read = {key: SHAPES[allow_list[key]](fields[key]) for key in listed}
    return {key: value for key, value in read.items() if value is not None}
