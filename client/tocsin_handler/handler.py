"""The handler. It never blocks or raises, and never changes the record."""

from __future__ import annotations

import logging
import socket
from contextlib import suppress

from tocsin_handler.sender import PREFIX, Sender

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

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Exception):
            if isinstance(record.msg, str) and record.msg.startswith(PREFIX):
                self._sender.offer(self._describe(record))

    def flush(self) -> None:
        """Wait a moment for what is queued. `logging` calls this when the program exits."""
        self._sender.flush()

    def _describe(self, record: logging.LogRecord) -> dict[str, object]:
        extras = {key: _plain(value) for key, value in vars(record).items() if key not in _BUILT_IN}
        described = {
            **self._origin,
            **extras,
            "message": record.getMessage() if self._include_args else record.msg,
            "logger": record.name,
            "site": f"{record.filename}:{record.lineno}",
        }
        if record.exc_info and record.exc_info[0]:
            described["exception"] = record.exc_info[0].__name__
        return described


def _plain(value: object) -> object:
    """Tocsin keeps only short text and whole numbers. Of anything else it needs just the name."""
    is_short_text = isinstance(value, str) and len(value) <= _LONGEST_VALUE
    return value if is_short_text or (type(value) is int and abs(value) < 2**63) else None
