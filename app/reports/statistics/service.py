"""Reading a report for a period."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import TypedDict

from app.access.roles import Actor, Permission
from app.base.durations import format_duration
from app.base.errors import Invalid, NotFound
from app.domain.search import Search
from app.reports.statistics.catalogue import REPORTS
from app.reports.statistics.model import Definition, Figures, Interval, Question, Row
from app.store.runtime import UnitOfWork, transactional

USUAL_PERIOD = timedelta(days=30)
USUAL_ROWS = 50
MOST_INTERVALS = 100
_STEPS = [timedelta(minutes=minutes) for minutes in (1, 5, 60, 360)] + [
    timedelta(days=days) for days in (1, 7, 30, 365)
]


class ReportSummary(TypedDict):
    name: str
    title: str
    description: str
    columns: list[dict[str, str]]


class Report(ReportSummary):
    since: datetime
    until: datetime
    kept_since: datetime
    warnings: list[str]
    # The keys of each row's `labels`.
    by: list[str]
    items: list[Row]
    row_count: int
    total: Figures
    step: timedelta
    trend: list[Interval]


def list_reports(actor: Actor) -> list[ReportSummary]:
    actor.require(Permission.VIEW)
    return [_summary(definition) for definition in REPORTS.values()]


def find_report(name: str) -> Definition:
    if name not in REPORTS:
        raise NotFound(f"There is no such report. Choose one of: {', '.join(REPORTS)}.")
    return REPORTS[name]


@transactional
def read_report(
    work: UnitOfWork,
    actor: Actor,
    name: str,
    search: Search,
    by: Sequence[str] | None = None,
    limit: int = USUAL_ROWS,
) -> Report:
    actor.require(Permission.VIEW)
    definition, now = find_report(name), work.now()
    kept_for, records = work.runtime.settings.keep_alerts, "Alerts"
    if definition.counts_messages and work.runtime.settings.keep_deliveries < kept_for:
        kept_for, records = work.runtime.settings.keep_deliveries, "Messages"
    since, until = _period(search, now, min(USUAL_PERIOD, kept_for))
    by, step = by or definition.usually_by, _step_for(until - since)
    findings = definition.read(work, Question(search.match, by, since, until, step, limit))
    kept_since = (now - kept_for).astimezone(UTC)
    gap = (
        f"The period reaches past what is kept. {records} are deleted {format_duration(kept_for)}"
        f" after they end, so the figures before {kept_since:%Y-%m-%d %H:%M} UTC are incomplete."
    )
    return {
        **_summary(definition),
        "since": since,
        "until": until,
        "kept_since": kept_since,
        "warnings": [gap] if since < kept_since else [],
        "by": list(by or ["name", "subject"]),
        "items": findings.rows,
        "row_count": findings.row_count,
        "total": findings.total,
        "step": step,
        "trend": findings.trend,
    }


def _summary(definition: Definition) -> ReportSummary:
    return {
        "name": definition.name,
        "title": definition.title,
        "description": definition.description,
        "columns": [asdict(column) for column in definition.columns],
    }


def _period(search: Search, now: datetime, usual: timedelta) -> tuple[datetime, datetime]:
    since, until = search.period(now)
    if since and since > now:
        raise Invalid("since", "The period starts in the future.")
    until = min(until or now, now)
    return since or until - usual, until


def _step_for(period: timedelta) -> timedelta:
    return next((step for step in _STEPS if period <= MOST_INTERVALS * step), _STEPS[-1])
