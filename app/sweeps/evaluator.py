"""The evaluator: reads every monitor, and feeds what fired or resolved into the pipeline."""

import socket
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import delete, select

from app.alerts.queries import is_open
from app.db import upsert
from app.events.model import FIRING, Event, dedup_key
from app.monitors.catalogue import monitors_under
from app.monitors.hysteresis import Watch, event_about, step
from app.monitors.model import Monitor, Reading, SourceState
from app.monitors.platform.restarts import RestartHistory
from app.monitors.reading import read_all, read_platform
from app.monitors.tables import evaluator, monitor_watches
from app.pipeline.service import in_batches, raise_events
from app.runtime import Work
from app.sweeps.fence import Pass


@dataclass(frozen=True)
class _Move:
    key: str
    watch: Watch | None
    event: Event | None


def evaluate_monitors(this_pass: Pass) -> None:
    began, runtime = time.monotonic(), this_pass.runtime
    config, now, restarts = this_pass.run(lambda work: (work.config(), work.now(), _restarts(work)))
    platform = read_platform(runtime.settings, restarts, now)
    readings = read_all(runtime, config, platform)
    watches = this_pass.run(_read_watches)

    moves = [
        move
        for name, monitor in monitors_under(config).items()
        for move in _moves(monitor, readings[name], watches.get(name, {}), now)
    ]
    for batch in in_batches(moves):
        this_pass.run(partial(_apply, batch))
    status = {
        "only_row": True,
        "evaluated_at": now,
        "seconds": time.monotonic() - began,
        "worker": socket.gethostname(),
        "sources": {name: [reading.state, reading.detail] for name, reading in readings.items()},
        "restarts": platform.restarts,
    }
    this_pass.run(lambda work: upsert(work, evaluator, [status]))


def _moves(
    monitor: Monitor[Any], reading: Reading, watches: dict[str, Watch], now: datetime
) -> Iterator[_Move]:
    # No alert resolves for lack of data.
    if monitor.enabled and reading.state is not SourceState.OK:
        return
    seen = {observation.subject: observation for observation in reading.observations}
    unknown = reading.unknown if monitor.enabled else frozenset()
    for subject in sorted((seen.keys() | watches.keys()) - unknown):
        before = watches.get(subject)
        after, event = step(monitor, before, seen.get(subject), now)
        if after != before and (either := after or before):
            yield _Move(dedup_key(event_about(monitor, either, FIRING)), after, event)


def _apply(moves: list[_Move], work: Work) -> None:
    raise_events(work, [move.event for move in moves if move.event])
    ended = [move.key for move in moves if move.watch is None]
    work.execute(delete(monitor_watches).where(monitor_watches.c.key.in_(ended)))
    redact = work.runtime.redactor().text
    rows = [
        {**asdict(move.watch), "key": move.key, "summary": redact(move.watch.summary)}
        for move in moves
        if move.watch
    ]
    upsert(work, monitor_watches, rows)


def _read_watches(work: Work) -> dict[str, dict[str, Watch]]:
    # Closing an alert by hand starts its subject afresh, so that it fires again if it persists.
    was_closed = monitor_watches.c.fired_as.is_not(None) & ~is_open(monitor_watches.c.key)
    work.execute(delete(monitor_watches).where(was_closed))
    watches: dict[str, dict[str, Watch]] = {}
    for row in work.execute(select(*(monitor_watches.c[field.name] for field in fields(Watch)))):
        watches.setdefault(row.monitor, {})[row.subject] = Watch(*row)
    return watches


def _restarts(work: Work) -> RestartHistory:
    stored = work.execute(select(evaluator.c.restarts)).scalar()
    return msgspec.convert(stored or {}, RestartHistory)
