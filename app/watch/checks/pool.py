"""Runs probes on a thread of their own, so that a slow database makes none of them time out."""

import resource
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import structlog

from app.base.secrets import Secrets
from app.base.settings import Settings
from app.domain.watches.check import UNKNOWN, Answer, Check
from app.watch.checks.probers import PROBERS
from app.watch.checks.probing import Prober

log = structlog.get_logger()

PROBER_FAILED = Answer(UNKNOWN, "the probe failed. The worker's log has the cause")

# Starting thousands in one step would make healthy targets wait for the processor, and time out.
STARTS_PER_STEP = 50
STEP_SECONDS = 0.02
SHORTEST_PAUSE_SECONDS = 0.0005
# A probe holds two sockets while it tries IPv6 and IPv4 side by side.
FILES_PER_PROBE = 2
FILES_FOR_OTHER_WORK = 256
# The share of the slots that any probe may take. The rest is kept for those with priority.
COMMON_SHARE = 0.75


@dataclass(frozen=True)
class Probe:
    check: Check
    target: str
    has_priority: bool

    @property
    def id(self) -> tuple[str, str]:
        return self.check.name, self.target


@dataclass(frozen=True)
class Result:
    probe: Probe
    answer: Answer
    was_quick: bool


class ProbePool:
    """Use it as a context manager. Leaving it drops the probes that have not answered."""

    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        self._secrets = secrets
        self._last_start = 0.0
        self._settings = settings
        self._slots = _claim_slots()
        self._thread = threading.Thread(target=self._run, name="probes", daemon=True)
        self._is_closing = threading.Event()
        self._probers: dict[str, Prober[Any]] = {}
        # It guards the three below, which both threads use.
        self._changed = threading.Condition()
        self._waiting: dict[str, deque[Probe]] = {}
        self._in_flight: defaultdict[str, dict[tuple[str, str], Probe]] = defaultdict(dict)
        self._results: list[Result] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing.set()
        self._thread.join()

    @property
    def is_busy(self) -> bool:
        with self._changed:
            return any((self._results, *self._waiting.values(), *self._in_flight.values()))

    def plan(self, probes: Iterable[Probe]) -> None:
        """Replace the probes that wait for a slot. Those already under way are left out."""
        with self._changed:
            under_way = {result.probe.id for result in self._results}
            under_way.update(*self._in_flight.values())
            self._waiting = {}
            for probe in probes:
                if probe.id not in under_way:
                    self._waiting.setdefault(probe.check.kind, deque()).append(probe)

    def take_results(self, most: int, wait_seconds: float) -> list[Result]:
        """Fast targets' results come first, so that they do not queue behind an outage."""
        with self._changed:
            self._changed.wait_for(lambda: self._results, wait_seconds)
            self._results.sort(key=lambda result: not result.was_quick)
            taken, self._results = self._results[:most], self._results[most:]
        return taken

    def _run(self) -> None:
        next_starts_at = 0.0
        while not self._is_closing.is_set():
            began = time.monotonic()
            may_start = began >= next_starts_at
            # The kind with the fewest in flight chooses first, so that none is starved of slots.
            with self._changed:
                kinds = sorted(PROBERS, key=lambda kind: len(self._in_flight[kind]))
            for kind in kinds:
                try:
                    self._step(kind, may_start=may_start)
                except Exception:
                    log.exception("probes failed", kind=kind)
                    self._reset_prober(kind)
            if may_start:
                next_starts_at = time.monotonic() + STEP_SECONDS
            self._is_closing.wait(self._pause_after(began))
        for prober in self._probers.values():
            prober.close()

    def _pause_after(self, step_began: float) -> float:
        """A pause adds to response times, so it is short while probes are new and steps cheap."""
        now = time.monotonic()
        pause = max(SHORTEST_PAUSE_SECONDS, (now - self._last_start) / 20, 4 * (now - step_began))
        return min(pause, STEP_SECONDS)

    def _step(self, kind: str, *, may_start: bool) -> None:
        admitted = self._admit(kind) if may_start else []
        if admitted and kind not in self._probers:
            self._probers[kind] = PROBERS[kind](self._settings, self._secrets)
        for probe in admitted:
            self._last_start = time.monotonic()
            on_answer = partial(self._finish, probe, self._last_start)
            self._probers[kind].start(probe.check, probe.target, on_answer)
        if self._in_flight[kind]:
            self._probers[kind].advance()

    def _admit(self, kind: str) -> list[Probe]:
        admitted: list[Probe] = []
        with self._changed:
            waiting, of_kind = self._waiting.get(kind), self._in_flight[kind]
            while waiting and len(admitted) < STARTS_PER_STEP:
                share = 1 if waiting[0].has_priority else COMMON_SHARE
                in_all = sum(map(len, self._in_flight.values()))
                most_of_kind = PROBERS[kind].most_at_once
                if in_all >= share * self._slots or len(of_kind) >= share * most_of_kind:
                    break
                admitted.append(probe := waiting.popleft())
                of_kind[probe.id] = probe
        return admitted

    def _finish(self, probe: Probe, began: float, answer: Answer) -> None:
        was_quick = time.monotonic() - began < probe.check.timeout.total_seconds() / 2
        with self._changed:
            del self._in_flight[probe.check.kind][probe.id]
            self._results.append(Result(probe, answer, was_quick))
            self._changed.notify()

    def _reset_prober(self, kind: str) -> None:
        """Fail this kind's probes in flight and discard its prober. Other kinds continue."""
        for probe in list(self._in_flight[kind].values()):
            self._finish(probe, time.monotonic(), PROBER_FAILED)
        if prober := self._probers.pop(kind, None):
            prober.close()


def _claim_slots() -> int:
    """Raise the limit on open files as far as allowed. Returns how many probes then fit."""
    wanted = FILES_FOR_OTHER_WORK + FILES_PER_PROBE * Prober.most_at_once
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max((allowed - FILES_FOR_OTHER_WORK) // FILES_PER_PROBE, 8)
