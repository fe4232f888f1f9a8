"""The runtime of a process that is connected to the broker."""

import os
from functools import cache
from typing import Any

from celery import signals

from app.logs import configure_logging
from app.runtime import Runtime
from app.settings import load_settings
from tasks.wakeups import Waker


def runtime() -> Runtime:
    """Connections and threads do not survive a fork, so each process has its own."""
    return _runtime_of(os.getpid())


@cache
def _runtime_of(_pid: int) -> Runtime:
    settings = load_settings()
    started = Runtime(settings, wake=Waker())
    configure_logging(settings.log_level, started.redactor)
    return started


@signals.setup_logging.connect
def _use_our_logging(**_: Any) -> None:
    configure_logging(load_settings().log_level)
