"""Structured logs on standard error: JSON, or aligned text on a terminal."""

import logging
import sys
from collections.abc import Callable
from typing import Any

import structlog
from structlog.typing import EventDict

from app.base.errors import Unavailable
from app.base.redaction import Redactor, redactor_for


def _without_traceback_of_outage(_logger: Any, _method: str, entry: EventDict) -> EventDict:
    """A traceback means a bug. `Unavailable` is expected, and its message names the cause."""
    info = entry.get("exc_info")
    if info is True:
        info = sys.exc_info()
    error = info[1] if isinstance(info, tuple) else info
    if isinstance(error, Unavailable):
        del entry["exc_info"]
        entry["error"] = str(error)
    return entry


def configure_logging(level: str, redactor: Callable[[], Redactor] = redactor_for) -> None:
    def redact(_logger: Any, _method: str, line: Any) -> str:
        return redactor().text(line.encode(errors="replace").decode())

    common: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    renderer: Any = (
        structlog.dev.ConsoleRenderer(
            exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
        )
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer(ensure_ascii=False)
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=common,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _without_traceback_of_outage,
                structlog.processors.format_exc_info,
                renderer,
                redact,
            ],
        )
    )
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    if level != "debug":
        # These announce every task and tick.
        for library in ("celery", "kombu", "alembic", "_granian"):
            logging.getLogger(library).setLevel(logging.WARNING)
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *common,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
