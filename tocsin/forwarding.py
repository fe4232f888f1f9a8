"""Copies a program's log to standard output unchanged, and sends its ALERT: lines to Tocsin."""

import json
import re
import socket
from typing import BinaryIO

from tocsin_handler.sender import PREFIX, Sender

LONGEST_LINE = 1024 * 1024

_LOGFMT_MESSAGE = re.compile(rf'\b(?:msg|message)="({PREFIX}(?:[^"\\]|\\.)*)"')
_KEY = r"[A-Za-z_][\w.-]*"
_QUOTED_VALUE = r"""(?:"(?:[^"\\]|\\.)*"|'[^']*')"""
# It ends at a space, at the next attribute, or at punctuation that closes the word.
_BARE_VALUE = rf"(?:(?![,;&]{_KEY}=|[,;)\]}}]{{1,3}}(?!\S))\S)*"
_ATTRIBUTE = re.compile(rf"(?<![\w.-])-*(?P<key>{_KEY})=(?P<value>{_QUOTED_VALUE}|{_BARE_VALUE})")
_BETWEEN_ATTRIBUTES = " \t,;&()[]{}"
_NOT_A_PLAIN_WORD = re.compile(r"(?<!\S)(?![a-z]+[,.;:!]?(?!\S))\S+")
_PREPOSITIONS = {"at", "by", "for", "from", "in", "of", "on", "to", "with"}
# Some loggers put a line's attributes after it as one JSON object.
_JSON_TAIL = re.compile(r'\s\{"')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LEVELS = {"DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL"}
_MONTHS = {"JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"}


def forward(source: BinaryIO, sink: BinaryIO, url: str, service: str | None) -> None:
    sender = Sender(url)
    origin = {"host": socket.gethostname(), **({"service": service} if service else {})}
    try:
        while line := source.readline(LONGEST_LINE):
            if PREFIX.encode() in line and (record := record_in(line)):
                sender.offer({**origin, **record})
            sink.write(line)
            sink.flush()
    finally:
        sender.flush()


def record_in(line: bytes) -> dict[str, object] | None:
    """The line as a record, if its message starts with ALERT:."""
    text = _COLOUR.sub("", line.decode("utf-8-sig", "replace")).strip()
    if text.startswith("{"):
        return _json_record(text)
    if logfmt := _LOGFMT_MESSAGE.search(text):
        fields = _attributes(text.replace(logfmt[0], ""))
        return {**fields, "message": logfmt[1].replace('\\"', '"')}
    before, prefix, message = text.partition(PREFIX)
    return _text_record(message) if prefix and _is_preamble(before) else None


def _text_record(text: str) -> dict[str, object]:
    """Values leave the message and become fields, so that each has to pass the allow-list."""
    fields: dict[str, object] = {}
    if tail := _JSON_TAIL.search(text):
        text, fields = text[: tail.start()], _json_object(text[tail.start() :])
    kept = _without_rest_of_values(text)
    words = _ATTRIBUTE.sub(r"\g<key>=…", _without_last_attributes(kept) or kept)
    return {**fields, **_attributes(text), "message": PREFIX + words}


def _without_rest_of_values(text: str) -> str:
    """An unquoted value may have spaces, so the words after it may be private too.

    They are all left out, unless the message needs them to say anything.
    """
    attributes = list(_ATTRIBUTE.finditer(text))
    starts = [*(one.start() for one in attributes), len(text)]
    parts = [text[: starts[0]]]
    words = parts[0].strip(_BETWEEN_ATTRIBUTES).split()
    for attribute, end in zip(attributes, starts[1:], strict=True):
        after = text[attribute.end() : end]
        if _may_continue(attribute, after):
            is_mid_sentence = len(words) < 2 or words[-1] in _PREPOSITIONS
            after = _NOT_A_PLAIN_WORD.sub("…", after) if is_mid_sentence else " "
        words += after.strip(_BETWEEN_ATTRIBUTES).split()
        parts += [attribute[0], after]
    return "".join(parts)


def _may_continue(attribute: re.Match[str], after: str) -> bool:
    """Whether the words after the attribute may belong to its value."""
    is_in_url = attribute.string[attribute.start() - 1] in "?&"
    is_closed = re.fullmatch(_QUOTED_VALUE, attribute["value"]) or after.startswith((")", "]", "}"))
    return bool(after.strip(_BETWEEN_ATTRIBUTES)) and not (is_in_url or is_closed)


def _without_last_attributes(text: str) -> str:
    end = len(text)
    for attribute in reversed(list(_ATTRIBUTE.finditer(text))):
        if text[attribute.end() : end].strip(_BETWEEN_ATTRIBUTES):
            break
        end = attribute.start()
    return text if end == len(text) else text[:end].rstrip(" \t,;&([{")


def _attributes(text: str) -> dict[str, object]:
    return {found["key"]: _value(found["value"]) for found in _ATTRIBUTE.finditer(text)}


def _value(text: str) -> str | int:
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else text.strip("\"'")


def _json_object(text: str) -> dict[str, object]:
    try:
        parsed: dict[str, object] = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return parsed


def _json_record(text: str) -> dict[str, object] | None:
    record = _json_object(text)
    message = record.get("message") or record.get("msg")
    return record if isinstance(message, str) and message.startswith(PREFIX) else None


def _is_preamble(text: str) -> bool:
    """Whether this is only what a logger puts before a message: a time, a level, its name."""
    words = text.split()
    plain = [word for word in words if word.isalpha() and word.upper() not in _LEVELS | _MONTHS]
    # One plain word may be the name of the logger or the host, but only among other such marks.
    return not plain or (len(plain) == 1 and len(words) > 2)
