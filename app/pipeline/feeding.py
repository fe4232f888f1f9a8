"""Feeds the rows that a sweep finds into the pipeline, a batch at a time."""

from collections.abc import Callable, Sequence
from functools import partial

from app.base.errors import Unavailable
from app.decide.model import Input
from app.pipeline.service import LARGEST_BATCH, process
from app.store.db import AnyRow, AnySelect
from app.store.runtime import Work
from app.store.sweeps.run import Overtaken, Pass


def feed(this_pass: Pass, query: AnySelect, to_input: Callable[[AnyRow], Input]) -> None:
    """Walk `query` in the order of its first column. One bad row is logged and skipped."""
    position = query.selected_columns[0]
    page = query.order_by(position).limit(LARGEST_BATCH)
    remaining = page
    while this_pass.has_time:
        rows = this_pass.run(partial(_read, remaining))
        if rows:
            _decide(this_pass, rows, to_input)
        if len(rows) < LARGEST_BATCH:
            return
        remaining = page.where(position > rows[-1][0])


def _read(query: AnySelect, work: Work) -> Sequence[AnyRow]:
    return work.execute(query).all()


def _decide(this_pass: Pass, rows: Sequence[AnyRow], to_input: Callable[[AnyRow], Input]) -> None:
    try:
        inputs = [to_input(row) for row in rows]
        this_pass.run(lambda work: process(work, work.config(), inputs))
    except (Overtaken, Unavailable):
        raise
    except Exception:
        if len(rows) == 1:
            this_pass.skip(rows[0][0])
            return
        middle = len(rows) // 2
        _decide(this_pass, rows[:middle], to_input)
        _decide(this_pass, rows[middle:], to_input)
