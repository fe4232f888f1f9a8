"""Counts the pages that reached each person, and those that came at night."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from app.domain.matching.names import short_name
from app.domain.messages.model import DeliveryKind, DeliveryState
from app.domain.rotas.night import NIGHT_IN_WORDS, is_night_for
from app.reports.statistics.model import Column, Figures, Findings, Interval, Question, Row
from app.store.alert_search import conditions_for, value_of
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries

COLUMNS = [
    Column("pages", "Pages", "Delivered to one contact. A message with many alerts counts once."),
    Column("night_pages", "At night", f"Of those, {NIGHT_IN_WORDS} in the person's time zone."),
    Column("alerts", "Alerts", "The alerts that those pages were about."),
]


class _Page(NamedTuple):
    id: int
    at: datetime
    is_at_night: bool
    alert_ids: list[int]


def read_pages(work: UnitOfWork, question: Question) -> Findings:
    by_labels = _pages_by_labels(work, question)
    rows: list[Row] = [
        {
            "labels": dict(zip(question.by, labels, strict=True)),
            "alert_id": max(max(page.alert_ids) for page in pages),
            "figures": _figures(pages),
        }
        for labels, pages in sorted(by_labels.items(), key=lambda one: (-len(one[1]), one[0]))
    ]
    everything = [page for pages in by_labels.values() for page in pages]
    trend = _trend(everything, question)
    return Findings(rows[: question.limit], len(rows), _figures(everything), trend)


def _pages_by_labels(work: UnitOfWork, question: Question) -> dict[tuple[str, ...], list[_Page]]:
    keys = [_column_for(field).label(f"by_{number}") for number, field in enumerate(question.by)]
    page_id = func.coalesce(deliveries.c.page_id, deliveries.c.id)
    query = (
        select(
            page_id,
            deliveries.c.recipient,
            func.min(deliveries.c.finished_at),
            func.array_agg(alerts.c.id),
            *keys,
        )
        .join_from(deliveries, alerts, alerts.c.id == deliveries.c.alert_id)
        .where(
            deliveries.c.address.is_not(None),
            deliveries.c.kind == DeliveryKind.FIRED,
            deliveries.c.state == DeliveryState.DELIVERED,
            deliveries.c.finished_at.between(question.since, question.until),
            *conditions_for(work, question.match, alerts.c.paging.is_not(None)),
        )
        .group_by(page_id, deliveries.c.recipient, *keys)
    )
    people, found = work.config().roster.people, defaultdict(list)
    for number, person, at, alert_ids, *labels in work.execute(query):
        is_at_night = is_night_for(people.get(person), at)
        found[tuple(labels)].append(_Page(number, at, is_at_night, alert_ids))
    return found


def _column_for(field: str) -> ColumnElement[str]:
    own = {"person": deliveries.c.recipient, "channel": deliveries.c.channel}
    return own[short_name(field)] if short_name(field) in own else value_of(field)


def _trend(pages: Sequence[_Page], question: Question) -> list[Interval]:
    since, step = question.since, question.step
    intervals: list[list[_Page]] = [
        [] for _ in range(math.ceil((question.until - since) / step) or 1)
    ]
    for page in pages:
        intervals[min((page.at - since) // step, len(intervals) - 1)].append(page)
    return [
        {"start": since + number * step, "figures": _figures(within)}
        for number, within in enumerate(intervals)
    ]


def _figures(pages: Sequence[_Page]) -> Figures:
    return {
        "pages": len({page.id for page in pages}),
        "night_pages": len({page.id for page in pages if page.is_at_night}),
        "alerts": len({alert_id for page in pages for alert_id in page.alert_ids}),
    }
