"""Finds an alert's template: its message without the arguments."""

from __future__ import annotations

import logging
import re
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tocsin_handler.sender import PREFIX

MOST_REMEMBERED = 4096

_LEADING_ARGUMENT = re.compile(r"%(?:\((?P<name>\w+)\))?s")


class Template(NamedTuple):
    text: str
    exception: str | None = None


_remembered: OrderedDict[tuple[object, ...], Template] = OrderedDict()
_is_remembering = False


def template_of(record: logging.LogRecord) -> Template | None:
    """None unless the record is an alert."""
    if not is_formatted(record):
        return _read(record)
    if template := _remembered.get(_key(record)):
        return template
    if str(record.msg).startswith(PREFIX):
        # Another process formatted it, so the arguments cannot be separated from the message.
        return Template(f"{PREFIX} see the log for the line from {call_site_of(record)}")
    return None


def is_formatted(record: logging.LogRecord) -> bool:
    """QueueHandler and SocketHandler merge the arguments into `msg`, and leave this mark."""
    return record.args is None


def call_site_of(record: logging.LogRecord) -> str:
    return f"{record.filename}:{record.lineno}"


def remember_templates() -> None:
    """Save each alert's template when its record is made, before a QueueHandler can format it.

    They are stored outside the records, because formatters print unknown attributes.
    """
    global _is_remembering
    if _is_remembering:
        return
    _is_remembering = True
    make_record = logging.getLogRecordFactory()

    def make_and_remember(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        with suppress(Exception):
            if template := _read(record):
                _remembered[_key(record)] = template
                if len(_remembered) > MOST_REMEMBERED:
                    _remembered.popitem(last=False)
        return record

    logging.setLogRecordFactory(make_and_remember)


def _key(record: logging.LogRecord) -> tuple[object, ...]:
    return record.created, record.process, record.thread, record.pathname, record.lineno


def _read(record: logging.LogRecord) -> Template | None:
    text = str(record.msg)
    # In log.error("%s", "ALERT: ..."), the first argument is the message.
    if record.args and (leading := _LEADING_ARGUMENT.match(text)):
        arguments = record.args
        first = arguments.get(leading["name"]) if isinstance(arguments, Mapping) else arguments[0]
        text = str(first) + text[leading.end() :]
    if not text.startswith(PREFIX):
        return None
    exception = record.exc_info[0] if record.exc_info else None
    return Template(text, exception.__name__ if exception else None)
