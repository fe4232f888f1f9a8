"""Copies a program's log to standard output unchanged, and sends its ALERT: lines to Tocsin."""

import json
import re
import socket
from typing import BinaryIO

from tocsin_handler.sender import PREFIX, Sender

LONGEST_LINE = 1024 * 1024

_LOGFMT_MESSAGE = re.compile(rf'\b(?:msg|message)="({PREFIX}(?:[^"\\]|\\.)*)"')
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
        return {"message": logfmt[1].replace('\\"', '"')}
    before, prefix, message = text.partition(PREFIX)
    return {"message": prefix + message} if prefix and _is_preamble(before) else None


def _json_record(text: str) -> dict[str, object] | None:
    try:
        record: dict[str, object] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    message = record.get("message") or record.get("msg")
    return record if isinstance(message, str) and message.startswith(PREFIX) else None


def _is_preamble(text: str) -> bool:
    """Whether this is only what a logger puts before a message: a time, a level, its name."""
    words = text.split()
    plain = [word for word in words if word.isalpha() and word.upper() not in _LEVELS | _MONTHS]
    # One plain word may be the name of the logger or the host, but only among other such marks.
    return not plain or (len(plain) == 1 and len(words) > 2)
