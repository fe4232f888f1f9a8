"""Feeds the rows that a sweep finds into the pipeline, a batch at a time."""

from collections.abc import Callable, Sequence
from functools import partial

from app.base.errors import Unavailable
from app.decide.model import Input
from app.pipeline.service import LARGEST_BATCH, process
from app.store.db import AnyRow, AnySelect
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import Overtaken, SweepRun


def feed(sweep_run: SweepRun, query: AnySelect, to_input: Callable[[AnyRow], Input]) -> None:
    """Decide each row of `query`, ordered by its first column. A bad row is logged and skipped."""
    position = query.selected_columns[0]
    page = query.order_by(position).limit(LARGEST_BATCH)
    remaining = page
    while sweep_run.has_time:
        rows = sweep_run.run(partial(_read, remaining))
        if rows:
            _decide(sweep_run, rows, to_input)
        if len(rows) < LARGEST_BATCH:
            return
        remaining = page.where(position > rows[-1][0])


def _read(query: AnySelect, work: UnitOfWork) -> Sequence[AnyRow]:
    return work.execute(query).all()


def _decide(
    sweep_run: SweepRun, rows: Sequence[AnyRow], to_input: Callable[[AnyRow], Input]
) -> None:
    try:
        inputs = [to_input(row) for row in rows]
        sweep_run.run(lambda work: process(work, work.config(), inputs))
    except (Overtaken, Unavailable):
        raise
    except Exception:
        if len(rows) == 1:
            sweep_run.skip(rows[0][0])
            return
        middle = len(rows) // 2
        _decide(sweep_run, rows[:middle], to_input)
        _decide(sweep_run, rows[middle:], to_input)
