"""Keeps children running until it gets a stop signal, then stops them in order."""

import signal
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Protocol

import structlog

from app.base.errors import CannotStart

log = structlog.get_logger()

STOP_SECONDS = 30
LONGEST_RESTART_DELAY = 5.0
# A child that lived this long was healthy, and is restarted at once.
HEALTHY_SECONDS = 10

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(Exception):
    """A signal asked the supervisor to stop."""


class Supervised(Protocol):
    name: str

    @property
    def is_running(self) -> bool: ...

    @property
    def exit_status(self) -> int | None:
        """None unless it has ended by itself since its last start."""

    def start(self) -> object: ...

    def ask_to_stop(self) -> None: ...

    def kill(self) -> None: ...


class Supervisor:
    def __init__(self, *, handles_signals: bool = True) -> None:
        self._stop_signals = STOP_SIGNALS if handles_signals else ()
        self._stages: list[list[_Watched]] = []
        self._signals_received = 0

    def __enter__(self) -> "Supervisor":
        for stop in self._stop_signals:
            # Under nohup, a hang-up is meant to be ignored.
            if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
                signal.signal(stop, self._note_signal)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> bool:
        for stage in reversed(self._stages):
            self._stop([watched.child for watched in stage])
        return kind is Stopped

    def start(self, *children: Supervised) -> None:
        """Start a stage. Later stages depend on it, and are stopped before it."""
        self._stages.append([_Watched(child) for child in children])
        self._restart_ended()

    def wait_until(self, is_ready: Callable[[], bool], what: str, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            crashes = max(watched.crashes for stage in self._stages for watched in stage)
            if time.monotonic() > deadline or crashes > 5:
                raise CannotStart(f"{what} did not start. The lines above say why.")
            self._pause(0.05)

    def keep_running(self) -> None:
        while True:
            self._pause(0.2)

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        if self._signals_received:
            raise Stopped
        self._restart_ended()

    def _restart_ended(self) -> None:
        for stage in self._stages:
            for watched in stage:
                watched.restart_if_ended()

    def _stop(self, children: list[Supervised]) -> None:
        for child in children:
            child.ask_to_stop()
        deadline = time.monotonic() + STOP_SECONDS
        signals_before = self._signals_received
        # Another Ctrl-C means: do not wait for these.
        while time.monotonic() < deadline and self._signals_received == signals_before:
            if not any(child.is_running for child in children):
                break
            time.sleep(0.05)
        for child in children:
            child.kill()

    def _note_signal(self, _number: int, _frame: FrameType | None) -> None:
        self._signals_received += 1


class _Watched:
    def __init__(self, child: Supervised) -> None:
        self.child = child
        self.crashes = 0
        self._is_started = False
        self._start_at = 0.0

    def restart_if_ended(self) -> None:
        now = time.monotonic()
        if not self._is_started and now >= self._start_at:
            self.child.start()
            self._is_started, self._start_at = True, now
        elif (status := self.child.exit_status) is not None:
            log.error("child ended; restarting it", child=self.child.name, status=status)
            self.child.kill()
            self._is_started = False
            self.crashes = 1 if now - self._start_at > HEALTHY_SECONDS else self.crashes + 1
            self._start_at = now + min(0.1 * 2 ** min(self.crashes, 10), LONGEST_RESTART_DELAY)
