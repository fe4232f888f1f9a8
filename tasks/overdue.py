"""Runs this worker's sweeps when no tick does, as while Redis or beat is down."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

import structlog

from app.base.errors import Unavailable
from app.maintenance.sweeps import SWEEPS
from app.store.runtime import Runtime
from app.store.sweeps.lease import LeasedSweep, overdue_sweeps

log = structlog.get_logger()

POLL_SECONDS = 2
# A dozen sweeps at the same moment would hold up a page.
SECONDS_BETWEEN_STARTS = 0.1
SECONDS_BETWEEN_WARNINGS = 60


class OverdueSweeper:
    def __init__(self, runtime: Runtime, intervals: Mapping[str, timedelta]) -> None:
        self._runtime = runtime
        self._intervals = intervals
        self._started = time.monotonic()
        self._next_warning = self._started
        self._passes: dict[str, threading.Thread] = {}

    def keep_polling(self) -> None:
        while not self._runtime.is_stopping.wait(POLL_SECONDS):
            try:
                with suppress(Unavailable):
                    self._start_overdue()
            except Exception:
                log.exception("could not look for overdue sweeps")

    def _start_overdue(self) -> None:
        waited = timedelta(seconds=time.monotonic() - self._started)
        names = self._runtime.run(lambda work: overdue_sweeps(work, self._intervals, waited))
        if names and time.monotonic() >= self._next_warning:
            log.warning("ticks are late; running sweeps without them", sweeps=names)
            self._next_warning = time.monotonic() + SECONDS_BETWEEN_WARNINGS
        for name in names:
            if name not in self._passes or not self._passes[name].is_alive():
                # A thread each, so that slow checks do not hold up an escalation.
                self._passes[name] = threading.Thread(target=self._run, args=[name], daemon=True)
                self._passes[name].start()
                time.sleep(SECONDS_BETWEEN_STARTS)

    def _run(self, name: str) -> None:
        try:
            with suppress(Unavailable):
                LeasedSweep(
                    self._runtime, name, self._intervals[name], SWEEPS[name]
                ).run_if_overdue()
        except Exception:
            log.exception("sweep failed", sweep=name)
