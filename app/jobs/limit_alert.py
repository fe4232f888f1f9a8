"""The alert that pages when rules reach their hourly limit of jobs."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import select

from app.base.clock import format_moment
from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.events.severity import CRITICAL
from app.domain.jobs.action import first_few
from app.domain.jobs.states import JobState
from app.domain.sources.model import GUARDRAIL_SOURCE
from app.jobs.conditions import ALL_RULES, LIMIT_WINDOW, Condition, hourly_limit_lifts_at
from app.jobs.gate import count_start, read_starts
from app.pipeline.service import raise_events
from app.store.alert_queries import each_firing
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts
from app.store.tables.jobs import JobRow, jobs

LIMIT_ALERT = "JobLimitReached"


def _limit_reached(
    limit: int, waiting: Sequence[JobRow], now: datetime, lifts_at: datetime
) -> Event:
    rules = first_few(sorted({job.rule for job in waiting if job.rule}))
    return Event(
        source=GUARDRAIL_SOURCE,
        kind="job-limit",
        name=LIMIT_ALERT,
        status=FIRING,
        severity=CRITICAL,
        fingerprint=f"job limit {now.isoformat()}",
        summary=(
            f"Rules have reached their limit of {limit} jobs an hour."
            f" Jobs waiting at {format_moment(now, now)} UTC: {len(waiting)}, from {rules}."
            f" The next can start at {format_moment(lifts_at, now)} UTC."
            " To stop them all, run `tocsin pause --for 1h`."
        ),
    )


_LIMIT_PAGES = "(limit notice)"


def page_about_limit(waiting: list[JobRow], work: UnitOfWork) -> None:
    """At most once an hour, however many jobs wait."""
    now, last = work.now(), read_starts(work, _LIMIT_PAGES, 1).nth_last(1)
    limit = work.runtime.settings.jobs_per_hour
    lifts_at = hourly_limit_lifts_at(read_starts(work, ALL_RULES, limit), limit, now)
    if lifts_at is not None and (last is None or now >= last + LIMIT_WINDOW):
        assert waiting[0].event_id is not None
        count_start(work, _LIMIT_PAGES, now, waiting[0].event_id)
        raise_events(work, [*_limit_resolves(work), _limit_reached(limit, waiting, now, lifts_at)])


def resolve_limit_alert_if_none_wait(work: UnitOfWork) -> None:
    """It stays open while a job that the limit delayed is queued, even if one can start now."""
    if resolves := _limit_resolves(work):
        queued = work.execute(select(jobs.c.refusals).where(jobs.c.state == JobState.QUEUED))
        conditions = {one["condition"] for refusals in queued.scalars() for one in refusals}
        if Condition.HOURLY_LIMIT not in conditions:
            raise_events(work, resolves)


def _limit_resolves(work: UnitOfWork) -> list[Event]:
    firing = each_firing(work, alerts.c.source == GUARDRAIL_SOURCE, alerts.c.name == LIMIT_ALERT)
    return [replace(event, status=RESOLVED) for _, event in firing]
