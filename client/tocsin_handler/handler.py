"""The handler. It never blocks or raises, and never changes the record."""

from __future__ import annotations

import logging
import socket
from contextlib import suppress

from tocsin_handler.sender import PREFIX, Sender
from tocsin_handler.templates import (
    Template,
    call_site_of,
    is_formatted,
    remember_templates,
    template_of,
)

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_LONGEST_VALUE = 256


class AlertHandler(logging.Handler):
    def __init__(self, url: str, service: str | None = None, include_args: bool = False) -> None:
        """`url` is the source's hook. A message's arguments may hold secrets, so by default only
        its template is sent."""
        super().__init__()
        self._sender = Sender(url)
        self._include_args = include_args
        self._origin = {"host": socket.gethostname(), **({"service": service} if service else {})}
        remember_templates()

    def handle(self, record: logging.LogRecord) -> bool:
        """As the base class does, but without the handler's lock.

        `logging.shutdown` holds that lock while it flushes, and the sending thread logs too.
        """
        passed = self.filter(record)
        if passed:
            # From Python 3.12, a filter may return a record to use instead.
            self.emit(passed if isinstance(passed, logging.LogRecord) else record)
        return bool(passed)

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Exception):
            if template := template_of(record):
                self._sender.offer(self._describe(record, template))

    def flush(self) -> None:
        """Wait a moment for what is queued. `logging` calls this when the program exits."""
        self._sender.flush()

    def _describe(self, record: logging.LogRecord, template: Template) -> dict[str, object]:
        extras = {key: _plain(value) for key, value in vars(record).items() if key not in _BUILT_IN}
        described = {
            **self._origin,
            **extras,
            "message": _with_arguments(record, template) if self._include_args else template.text,
            "logger": record.name,
            "site": call_site_of(record),
        }
        if template.exception:
            described["exception"] = template.exception
        return described


def _with_arguments(record: logging.LogRecord, template: Template) -> str:
    try:
        message = record.getMessage()
    except Exception:
        # The arguments do not fit the template. It is still an alert.
        return template.text
    if is_formatted(record):
        # A level may come before it, and a traceback after it.
        return PREFIX + message.partition(PREFIX)[2].partition("\n")[0]
    return message


def _plain(value: object) -> object:
    """Tocsin keeps only short text and whole numbers. For other values, send only the name."""
    is_short_text = isinstance(value, str) and len(value) <= _LONGEST_VALUE
    return value if is_short_text or (type(value) is int and abs(value) < 2**63) else None
