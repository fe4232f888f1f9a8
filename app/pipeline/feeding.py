"""Feeds the rows that a sweep finds into the pipeline, a batch at a time."""

from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import ColumnElement, func, select

from app.base.errors import Unavailable
from app.decide.model import Input
from app.pipeline.service import in_batches, process
from app.store.db import AnyRow, AnySelect
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import Overtaken, SweepRun


def feed(
    sweep_run: SweepRun,
    query: AnySelect,
    to_input: Callable[[AnyRow], Input],
    *,
    first_by: Sequence[ColumnElement[int]] = (),
) -> None:
    """Decide each row of `query`, ordered by `first_by` and then by its first column.

    A bad row is logged and skipped.
    """
    order = *first_by, query.selected_columns[0]
    [key] = query.get_final_froms()[0].primary_key
    # Sorted here. To sort it, PostgreSQL may walk the whole table in place of the few due rows.
    due = sorted(sweep_run.run(partial(_read, query.with_only_columns(*order, key))))
    # Inside a function, the condition cannot draw the planner away from the primary key.
    is_still_due = func.coalesce(query.whereclause, False)
    for batch in in_batches(due):
        page = select(*query.selected_columns).where(
            key.in_(row[-1] for row in batch), is_still_due
        )
        if rows := sweep_run.run(partial(_read, page.order_by(*order))):
            _decide(sweep_run, rows, to_input)
        if not sweep_run.has_time:
            return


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
