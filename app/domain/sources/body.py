"""Turns the bytes of a post into JSON values that can all be stored."""

import json
import re
from typing import Any

import msgspec

from app.base.errors import TooLarge, Unreadable

LARGEST_BODY = 16 * 1024 * 1024
MOST_ALERTS = 20_000
MOST_VALUES = 1_000_000
MOST_BAD_LINES = 100

TOO_LARGE = "The body is larger than 16 MiB. Send fewer alerts in each request."
TOO_MANY_VALUES = f"The body holds more than {MOST_VALUES:,} values. Send smaller requests."
TOO_DEEP = "The body is nested too deeply. Send labels and annotations as flat objects."

# The first two alternatives step over escaped backslashes and whole surrogate pairs. The group is
# what PostgreSQL and CEL cannot hold: NUL, or half of a pair.
_ESCAPES = re.compile(
    r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u0000|u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)

_NOT_BLANK = re.compile(r"\S")

# Numbers keep their spelling: an id may be too long for a float, or even for int().
_DECODER = json.JSONDecoder(
    parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=str, strict=False
)


def parse_json(body: bytes, advice: str) -> Any:
    try:
        return _DECODER.decode(_storable_text(body, advice))
    except json.JSONDecodeError as error:
        raise Unreadable(_not_json(error, advice)) from None


def parse_json_lines(body: bytes, advice: str) -> tuple[list[Any], str | None]:
    """Documents one after another, and what was wrong with the first line that was skipped."""
    text = _storable_text(body, advice)
    documents, problems, position = [], [], 0
    while start := _NOT_BLANK.search(text, position):
        try:
            document, position = _DECODER.raw_decode(text, start.start())
            documents.append(document)
        except json.JSONDecodeError as error:
            problems.append(_not_json(error, advice))
            position = text.find("\n", start.start()) + 1 or len(text)
        if len(problems) > MOST_BAD_LINES:
            raise Unreadable(problems[0])
        if len(documents) > MOST_VALUES:
            raise TooLarge(TOO_MANY_VALUES)
    return documents, problems[0] if problems else None


def _storable_text(body: bytes, advice: str) -> str:
    if len(body) > MOST_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MOST_VALUES:
        raise TooLarge(TOO_MANY_VALUES)
    text = body.decode("utf-8-sig", "replace").replace("\0", "\ufffd")
    if not text or text.isspace():
        raise Unreadable(f"The body is empty. {advice}")
    return _ESCAPES.sub(_storable, text)


def _not_json(error: json.JSONDecodeError, advice: str) -> str:
    cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    return f"The body is not JSON: {cause}. {advice}"


def check_count(alerts: list[Any]) -> None:
    if len(alerts) > MOST_ALERTS:
        raise TooLarge(
            f"The body holds {len(alerts):,} alerts. Send at most {MOST_ALERTS:,} in each request."
        )


def _storable(escape: re.Match[str]) -> str:
    return r"\ufffd" if escape[1] else escape[0]
