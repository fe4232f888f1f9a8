"""One run of a sweep. Once a later run has begun, an earlier one can commit nothing."""

import socket
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import structlog
from sqlalchemy import func, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from app.base import metrics
from app.base.errors import Unavailable
from app.store.db import NOW, AnySelect
from app.store.runtime import Runtime, UnitOfWork
from app.store.tables.sweeps import sweeps

T = TypeVar("T")
log = structlog.get_logger()

# After this long, each part of a run stops at the end of a batch, and the next run continues.
# Every part does its first batch anyway, or a slow part would starve those after it.
RUN_SECONDS = 4


class Overtaken(Exception):
    """A later run of this sweep has begun."""


class SweepRun:
    def __init__(self, runtime: Runtime, name: str, epoch: int) -> None:
        self.runtime = runtime
        self.name = name
        self._epoch = epoch
        self._deadline = time.monotonic() + RUN_SECONDS
        self._problem: str | None = None

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def run(self, task: Callable[[UnitOfWork], T]) -> T:
        """Run `task` in a transaction. Raises `Overtaken` if a later run has begun."""

        def fenced(work: UnitOfWork) -> T:
            query = select(sweeps.c.epoch).where(sweeps.c.name == self.name)
            if work.execute(query.with_for_update(read=True)).scalar_one() != self._epoch:
                raise Overtaken
            work.prefer_indexes()
            return task(work)

        return self.runtime.run(fenced)

    def repeat(self, batch: Callable[[UnitOfWork], bool]) -> None:
        """Run `batch` until it answers that there is no more, or time is up."""
        while self.run(batch) and self.has_time:
            pass

    def each(self, query: AnySelect, task: Callable[[UnitOfWork, Any], None]) -> None:
        """Run `task` on each value in its own transaction. A bad one is logged and skipped."""
        for value in self.run(lambda work: work.execute(query).scalars().all()):
            self.attempt(lambda work: task(work, value), value)  # noqa: B023 (called at once)
            if not self.has_time:
                return

    def attempt(self, task: Callable[[UnitOfWork], object], item: object) -> None:
        """Like `run`, but an error in this item is logged, and the sweep continues."""
        try:
            self.run(task)
        except (Overtaken, Unavailable):
            raise
        except Exception:
            self.skip(item)

    def skip(self, item: object) -> None:
        """Log the exception that is being handled, and record that the item was not done."""
        log.exception("sweep skipped an item", sweep=self.name, item=item)
        self.note_failure(str(item))

    def note_failure(self, what: str) -> None:
        """This run no longer counts as progress, so repeated failures show as a stalled sweep."""
        self._problem = self._problem or f"It failed on {what}."

    def note_progress(self) -> None:
        """Record that the work so far got done, or else what did not."""
        finished = {} if self._problem else {"finished_at": NOW}
        this_sweep = update(sweeps).where(sweeps.c.name == self.name)
        self.run(lambda work: work.execute(this_sweep.values(problem=self._problem, **finished)))

    @property
    def has_failures(self) -> bool:
        return self._problem is not None


def begin_run(runtime: Runtime, name: str, interval: timedelta) -> SweepRun | None:
    """Raise the sweep's epoch, unless another beat's tick has already served this interval."""
    started = {"started_at": NOW, "interval": interval, "worker": socket.gethostname()}
    # Half an interval of slack absorbs a late tick without raising the long-run rate.
    is_due = or_(sweeps.c.due_at <= NOW + interval / 2, sweeps.c.due_at > NOW + 2 * interval)
    next_due = func.greatest(func.least(sweeps.c.due_at, NOW + interval / 2), NOW) + interval
    statement = (
        insert(sweeps)
        .values(name=name, epoch=1, due_at=NOW + interval, finished_at=NOW, **started)
        .on_conflict_do_update(
            index_elements=["name"],
            set_={"epoch": sweeps.c.epoch + 1, "due_at": next_due, **started},
            where=is_due,
        )
        .returning(sweeps.c.epoch)
    )
    epoch = runtime.run(lambda work: work.execute(statement).scalar())
    return None if epoch is None else SweepRun(runtime, name, epoch)


def run_sweep(
    runtime: Runtime, name: str, interval: timedelta, sweep: Callable[[SweepRun], None]
) -> None:
    sweep_run = begin_run(runtime, name, interval)
    if sweep_run is None:
        return
    began, result = time.monotonic(), "failed"
    try:
        sweep(sweep_run)
        sweep_run.note_progress()
        result = "failed" if sweep_run.has_failures else "finished"
    except Overtaken:
        result = "overtaken"
        log.warning("sweep overtaken by a later run", sweep=name)
    finally:
        metrics.SWEEPS.labels(name, result).observe(time.monotonic() - began)
