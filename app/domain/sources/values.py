"""Reads loosely typed JSON values. A slightly damaged alert is better than a lost one."""

import hashlib
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from app.base.fields import JsonObject
from app.domain.events.model import FIRING, RESOLVED
from app.domain.events.severity import plain_word

UNNAMED = "Unnamed alert"

_LONGEST_TIME = 100
_END_OF_AUTHORITY = re.compile("[/?#]")


def text_of(value: Any) -> str:
    if type(value) is str:
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def object_of(value: Any) -> JsonObject:
    return value if type(value) is dict else {}


def lower_keys(value: Any) -> JsonObject:
    """For bodies that people write by hand, in whatever case they like."""
    return {name.strip().lower(): item for name, item in object_of(value).items()}


def map_of(value: Any) -> dict[str, str]:
    """Labels or annotations. As in Prometheus, an empty one is the same as none."""
    texts = object_of(value).copy()
    for name, item in object_of(value).items():
        if item is None or item == "":
            del texts[name]
        elif type(item) is not str:
            texts[name] = text_of(item)
    return texts


def first_text(fields: dict[str, Any], *names: str) -> str:
    for name in names:
        if text := text_of(fields.get(name)):
            return text
    return ""


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def status_of(value: Any) -> str:
    # An unknown status must not resolve an alert.
    return RESOLVED if plain_word(text_of(value)) == RESOLVED else FIRING


def time_of(value: Any) -> datetime | None:
    """An RFC 3339 time, or None for anything else, Go's zero time included."""
    if type(value) is not str or value < "1971" or len(value) > _LONGEST_TIME:
        return None
    return _parsed_time(value)


# The alerts of one Prometheus rule share their end, and often their start.
@lru_cache(maxsize=256)
def _parsed_time(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text.upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def host_of(instance: str) -> str:
    """An address without its scheme, credentials, brackets, port and path."""
    _, scheme_mark, address = instance.partition("://")
    address = address if scheme_mark else instance
    authority = _END_OF_AUTHORITY.split(address, maxsplit=1)[0]
    # "namespace/pod" is a name, not a host with a path.
    if not scheme_mark and "." not in authority and ":" not in authority:
        return instance
    authority = authority.rpartition("@")[2]
    if authority.startswith("["):
        return authority[1:].partition("]")[0]
    return authority.partition(":")[0] if authority.count(":") == 1 else authority
