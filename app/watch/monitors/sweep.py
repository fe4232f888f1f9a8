"""The evaluator: reads every monitor, and feeds what fired or resolved into the pipeline."""

import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import delete, select

from app.base.errors import Unavailable
from app.decide.model import input_of, received
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Cause, Event, dedup_key
from app.domain.watches.monitor import Monitor, Reading, SourceState, unavailable
from app.domain.watches.monitor_state import SubjectState, event_about, latest_reading, step
from app.pipeline.service import in_batches, process
from app.store.alert_queries import is_open
from app.store.db import upsert
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.watch import evaluator, monitor_watches
from app.watch.monitors.catalogue import monitors_under
from app.watch.monitors.catalogue.platform import PlatformFacts
from app.watch.monitors.platform.model import SECONDS_IN_ALL
from app.watch.monitors.platform.restarts import RestartHistory
from app.watch.monitors.reading import Reader, own_readers, platform_readers, read_platform

# A provider stops itself sooner, but not while a name's lookup or an answer's headers hang.
LONGEST_PLATFORM_SECONDS = SECONDS_IN_ALL + 5


@dataclass(frozen=True)
class _Change:
    key: str
    watch: SubjectState | None
    event: Event | None
    # For an alert that was already open.
    reading: Event | None


def evaluate_monitors(sweep_run: SweepRun) -> None:
    """The platform is read on a thread. However slow it is, the others keep their interval."""
    began, runtime = time.monotonic(), sweep_run.runtime
    now, restarts = sweep_run.run(lambda work: (work.now(), _restarts(work)))
    pool = ThreadPoolExecutor(1, "platform")
    reading = pool.submit(read_platform, runtime.settings, restarts, now)
    pool.shutdown(wait=False)

    interval = runtime.settings.evaluate_interval.total_seconds() or LONGEST_PLATFORM_SECONDS
    gives_up_at = began + LONGEST_PLATFORM_SECONDS
    while True:
        next_round = time.monotonic() + interval
        _evaluate(sweep_run, partial(own_readers, runtime), restarts, began)
        wait([reading], min(next_round, gives_up_at) - time.monotonic())
        if reading.done() or time.monotonic() >= gives_up_at:
            break
        sweep_run.note_progress()

    too_slow = PlatformFacts(now, restarts, error=f"it took longer than {SECONDS_IN_ALL} seconds")
    platform = reading.result() if reading.done() else too_slow
    _evaluate(sweep_run, lambda *_: platform_readers(platform), platform.restarts, began)


def _evaluate(
    sweep_run: SweepRun,
    readers_under: Callable[[Config, datetime], dict[str, Reader]],
    restarts: RestartHistory,
    began: float,
) -> None:
    config, now = sweep_run.run(lambda work: (work.config(), work.now()))
    monitors = monitors_under(config)
    readings = {
        name: _read(sweep_run, monitors[name], reader)
        for name, reader in readers_under(config, now).items()
    }
    watches = sweep_run.run(_read_watches)
    for name, reading in readings.items():
        changes = list(_changes(monitors[name], reading, watches.get(name, {}), now))
        for batch in in_batches(changes):
            sweep_run.attempt(partial(_apply, batch), f"the monitor {name}")
    sweep_run.run(partial(_save_status, readings, restarts, time.monotonic() - began))


def _read(sweep_run: SweepRun, monitor: Monitor[Any], reader: Reader) -> Reading:
    try:
        return reader()
    except Unavailable:
        raise
    except Exception:
        if monitor.enabled:
            sweep_run.skip(f"the monitor {monitor.name}")
        return unavailable("It could not be read. The worker's log has the cause.")


def _save_status(
    readings: dict[str, Reading], restarts: RestartHistory, seconds: float, work: UnitOfWork
) -> None:
    sources = work.execute(select(evaluator.c.sources)).scalar() or {}
    status = {
        "only_row": True,
        "evaluated_at": work.now(),
        "seconds": seconds,
        "worker": socket.gethostname(),
        "sources": sources | {name: [one.state, one.detail] for name, one in readings.items()},
        "restarts": restarts,
    }
    upsert(work, evaluator, [status])


def _changes(
    monitor: Monitor[Any], reading: Reading, watches: dict[str, SubjectState], now: datetime
) -> Iterator[_Change]:
    seen = {observation.subject: observation for observation in reading.observations}
    for subject in sorted(seen.keys() | watches.keys()):
        before = watches.get(subject)
        is_unknown = reading.state is not SourceState.OK or subject in reading.unknown
        if monitor.enabled and is_unknown:
            # No alert resolves for lack of data.
            after, event = before, None
        else:
            after, event = step(monitor, before, seen.get(subject), now)
        if (latest := after or before) is None:
            continue
        has_just_fired = event is not None and event.status == FIRING
        measured = None if has_just_fired else latest_reading(monitor, latest)
        if after != before or measured is not None:
            yield _Change(dedup_key(event_about(monitor, latest, FIRING)), after, event, measured)


def _apply(changes: list[_Change], work: UnitOfWork) -> None:
    config = work.config()
    redactor = work.runtime.redactor(config)
    # Readings come first, so that a resolve finds its alert up to date.
    readings = received([change.reading for change in changes if change.reading], redactor)
    inputs = [input_of(Cause.MEASURED, one.key, one.event) for one in readings]
    inputs += received([change.event for change in changes if change.event], redactor)
    if inputs:
        process(work, config, inputs)
    ended = [change.key for change in changes if change.watch is None]
    work.execute(delete(monitor_watches).where(monitor_watches.c.key.in_(ended)))
    rows = [
        {**asdict(change.watch), "key": change.key, "summary": redactor.text(change.watch.summary)}
        for change in changes
        if change.watch
    ]
    upsert(work, monitor_watches, rows)


def _read_watches(work: UnitOfWork) -> dict[str, dict[str, SubjectState]]:
    # Closing an alert by hand resets its subject, so that it fires again if it persists.
    was_closed = monitor_watches.c.fired_as.is_not(None) & ~is_open(monitor_watches.c.key)
    work.execute(delete(monitor_watches).where(was_closed))
    watches: dict[str, dict[str, SubjectState]] = {}
    for row in work.execute(
        select(*(monitor_watches.c[field.name] for field in fields(SubjectState)))
    ):
        watches.setdefault(row.monitor, {})[row.subject] = SubjectState(*row)
    return watches


def _restarts(work: UnitOfWork) -> RestartHistory:
    stored = work.execute(select(evaluator.c.restarts)).scalar()
    return msgspec.convert(stored or {}, RestartHistory)
