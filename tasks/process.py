"""The runtime of a process that is connected to the broker."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

from celery import signals

from app.base.logs import configure_logging
from app.base.settings import load_settings
from app.store.runtime import Runtime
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


def in_each_task_process(start: Callable[[], None]) -> None:
    """Call `start` in each child of a forking worker, or else in the worker itself."""
    # The API also uses this module, and has no use for the pools.
    from celery.concurrency import get_implementation
    from celery.concurrency.prefork import TaskPool

    def in_child(**_: Any) -> None:
        start()

    def unless_forking(sender: Any, **_: Any) -> None:
        if get_implementation(sender.pool_cls) is not TaskPool:
            start()

    signals.worker_process_init.connect(in_child, weak=False)
    signals.worker_init.connect(unless_forking, weak=False)


@signals.setup_logging.connect
def _use_our_logging(**_: Any) -> None:
    # A runtime has set it up already, and with the secrets that the log must hide.
    if not _runtime_of.cache_info().currsize:
        configure_logging(load_settings().log_level)
