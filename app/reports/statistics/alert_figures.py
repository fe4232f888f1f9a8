"""Computes a report's figures from the alerts that fired in its period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Label, func, select, true

from app.domain.alerts.subject import subject_of
from app.domain.events.model import event_from
from app.reports.statistics.model import Column, Figures, Findings, Interval, Question, Row
from app.store.alert_queries import BODY
from app.store.alert_search import conditions_for, value_of
from app.store.db import AnyRow, Transaction
from app.store.tables.alerts import alerts

Conditions = Sequence[ColumnElement[bool]]

# With the usual 4 MB, a month of alerts is sorted on disk. This applies to this transaction alone.
_MORE_MEMORY = "SET LOCAL work_mem = '96MB'"


@dataclass(frozen=True, eq=False)
class Measure:
    column: Column
    aggregate: ColumnElement[Any]


@dataclass(frozen=True, eq=False)
class AlertFigures:
    # Rows are ranked by the first.
    measures: Sequence[Measure]
    # Which alerts count, and which groups of them are listed.
    counted: ColumnElement[bool] = true()  # noqa: RUF009
    listed: ColumnElement[bool] = true()  # noqa: RUF009

    @property
    def columns(self) -> list[Column]:
        return [measure.column for measure in self.measures]

    def read(self, tx: Transaction, question: Question) -> Findings:
        tx.execute_sql(_MORE_MEMORY, {})
        in_period = alerts.c.fired_at.between(question.since, question.until)
        which = conditions_for(tx, question.match, self.counted, in_period)
        rows, row_count = self._rows(tx, question, which)
        total, trend = self._total_and_trend(tx, question, which)
        return Findings(rows, row_count, total, trend)

    def _rows(
        self, tx: Transaction, question: Question, which: Conditions
    ) -> tuple[list[Row], int]:
        keys: list[ColumnElement[str]] = [
            value_of(field).collate("C") for field in question.by
        ] or [alerts.c.key]
        named = [key.label(f"by_{position}") for position, key in enumerate(keys)]
        aggregates = self._aggregates()
        latest, groups = func.max(alerts.c.id).label("latest"), func.count().over().label("groups")
        found = tx.execute(
            select(*named, *aggregates, latest, groups)
            .where(*which)
            .group_by(*named)
            .having(self.listed)
            .order_by(aggregates[0].desc(), *named)
            .limit(question.limit)
        ).all()
        conditions = {} if question.by else _conditions_of(tx, [one.latest for one in found])
        rows: list[Row] = [
            {
                "labels": conditions.get(one.latest) or dict(zip(question.by, one, strict=False)),
                "alert_id": None if question.by else one.latest,
                "figures": self._figures(one),
            }
            for one in found
        ]
        return rows, found[0].groups if found else 0

    def _total_and_trend(
        self, tx: Transaction, question: Question, which: Conditions
    ) -> tuple[Figures, list[Interval]]:
        since, step = question.since, question.step
        starts = [since + n * step for n in range(math.ceil((question.until - since) / step) or 1)]
        # An alert at the very end of the period belongs to the last interval.
        start = func.least(func.date_bin(step, alerts.c.fired_at, since), starts[-1]).label("start")
        query = select(start, *self._aggregates()).where(*which).group_by(func.rollup(start))
        found = {one.start: self._figures(one) for one in tx.execute(query)}
        nothing: Figures = {one.name: 0 if one.unit == "count" else None for one in self.columns}
        return found[None], [{"start": one, "figures": found.get(one, nothing)} for one in starts]

    def _aggregates(self) -> list[Label[Any]]:
        return [one.aggregate.label(f"figure_{one.column.name}") for one in self.measures]

    def _figures(self, row: AnyRow) -> Figures:
        values = {one.name: getattr(row, f"figure_{one.name}") for one in self.columns}
        return {name: None if value is None else round(value) for name, value in values.items()}


def _conditions_of(tx: Transaction, alert_ids: list[int]) -> dict[int, dict[str, str]]:
    found = tx.execute(select(alerts.c.id, alerts.c.name, BODY).where(alerts.c.id.in_(alert_ids)))
    return {
        alert_id: {"name": name, "subject": subject_of(event_from(body))}
        for alert_id, name, body in found
    }
