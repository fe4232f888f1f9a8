"""Turns the bytes of a post into JSON values that can all be stored."""

import json
import re
from typing import Any

import msgspec

from app.errors import TooLarge, Unreadable

LARGEST_BODY = 16 * 1024 * 1024
MOST_ALERTS = 20_000
MOST_VALUES = 1_000_000

TOO_LARGE = "The body is larger than 16 MiB. Send fewer alerts in each request."
TOO_DEEP = "The body is nested too deeply. Send labels and annotations as flat objects."

# The first two alternatives step over escaped backslashes and whole surrogate pairs. The group is
# what PostgreSQL and CEL cannot hold: NUL, or half of a pair.
_ESCAPES = re.compile(
    r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u0000|u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)

# Numbers keep their spelling: an id may be too long for a float, or even for int().
_DECODER = json.JSONDecoder(
    parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=str, strict=False
)


def parse_json(body: bytes, advice: str) -> Any:
    if len(body) > MOST_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MOST_VALUES:
        raise TooLarge(f"The body holds more than {MOST_VALUES:,} values. Send smaller requests.")
    text = body.decode("utf-8-sig", "replace").replace("\0", "\ufffd")
    if not text or text.isspace():
        raise Unreadable(f"The body is empty. {advice}")
    try:
        return _DECODER.decode(_ESCAPES.sub(_storable, text))
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise Unreadable(f"The body is not JSON: {cause}. {advice}") from None
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None


def check_count(alerts: list[Any]) -> None:
    if len(alerts) > MOST_ALERTS:
        raise TooLarge(
            f"The body holds {len(alerts):,} alerts. Send at most {MOST_ALERTS:,} in each request."
        )


def _storable(escape: re.Match[str]) -> str:
    return r"\ufffd" if escape[1] else escape[0]
