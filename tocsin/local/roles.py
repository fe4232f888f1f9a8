"""The roles of `tocsin up`. Each is forked from the supervisor, and shares what that has loaded."""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path

from setproctitle import setproctitle

from app.base.errors import CannotStart
from app.base.parent_process import die_with_parent
from tocsin.local.child import kill_group
from tocsin.local.supervisor import STOP_SIGNALS
from tocsin.server import serve, shared_application

_SHARED_MODULES = (
    "celery.app.control",
    "celery.backends.base",
    "celery.worker.autoscale",
    "celery.worker.components",
    "celery.worker.strategy",
    "kombu.transport.redis",
    "psycopg2.extras",
    "sqlalchemy.dialects.postgresql.psycopg2",
    "tasks.beat",
    "tasks.consumer",
    "tasks.deliveries",
    "tasks.heartbeat",
    "tasks.jobs",
    "tasks.sweeps",
    "tocsin.gateway",
    "tocsin.preparing",
    "tocsin.roles",
)


def load_shared_code() -> None:
    """Call it once the settings are complete, since some are read on import."""
    # A collection would only leave gaps, which each role would fill in its own copy of the page.
    gc.disable()
    for module in _SHARED_MODULES:
        import_module(module)
    from tasks.celery import app

    app.finalize()
    shared_application()
    gc.freeze()
    gc.enable()


def all_roles(host: str, port: int) -> list["Role"]:
    from tocsin.roles import run_worker

    # These mostly wait for the database or a command, so threads are enough, and save memory.
    run_threads = partial(run_worker, concurrency=8, pool="threads")
    return [
        Role("serve", partial(serve, host, port, processes=2)),
        # One process sends many messages at once, and its task never waits for one.
        Role("worker deliveries", partial(run_worker, ["deliveries"], 1, "solo")),
        # Only three sweeps probe, each one run at a time, so the rest always find a thread.
        # Beat's ticks are all for this worker, so it needs no process of its own.
        Role(
            "worker sweeps probes beat", partial(run_threads, ["sweeps", "probes"], with_beat=True)
        ),
        Role("worker jobs", partial(run_threads, ["jobs"])),
    ]


@dataclass
class Role:
    """A function that runs in a copy of this process, which must have no other thread."""

    name: str
    run: Callable[[], None]
    _process: BaseProcess | None = field(default=None, init=False)

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.exitcode is None

    @property
    def exit_status(self) -> int | None:
        return None if self._process is None else self._process.exitcode

    def start(self) -> None:
        self._process = multiprocessing.get_context("fork").Process(
            target=_run, args=(self, os.getpid())
        )
        # Or the supervisor's handlers, which the copy begins with, could swallow a signal.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def ask_to_stop(self) -> None:
        if self._process is not None:
            self._process.terminate()

    def kill(self) -> None:
        """End it, and whatever it started."""
        if self._process is not None and self._process.pid is not None:
            # It has no group of its own in its first moment.
            self._process.kill()
            kill_group(self._process.pid)
            self._process.join()
            self._process = None


def _run(role: Role, supervisor: int) -> None:
    die_with_parent(supervisor)
    # Ctrl-C must reach only the supervisor, which stops the roles in order.
    os.setsid()
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    for stop in STOP_SIGNALS:
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    setproctitle(f"tocsin {role.name}")
    try:
        role.run()
    except CannotStart as error:
        sys.exit(str(error))
