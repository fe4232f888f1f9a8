"""The alerts that Tocsin raises about jobs."""

from collections.abc import Sequence
from datetime import datetime

from app.base.clock import format_moment
from app.base.durations import format_duration
from app.domain.events.model import FIRING, Event
from app.domain.events.severity import CRITICAL
from app.domain.jobs.action import first_few
from app.domain.sources.model import GUARDRAIL_SOURCE, JOB_SOURCE
from app.jobs.rows import action_of, starter_of
from app.store.db import AnyRow

LIMIT_ALERT = "JobLimitReached"


def failure_of(job: AnyRow) -> Event:
    ending = job.state.replace("_", " ")
    summary = f"Job {job.id} ({job.kind}, started by {starter_of(job)}) {ending}: {job.error}"
    return _notice(job, "JobFailed", summary)


def fix_that_failed(job: AnyRow) -> Event:
    summary = (
        f"Job {job.id} of rule {job.rule} succeeded, but the fix did not work:"
        f" {job.event['name']} was not resolved within {format_duration(job.verify_within)}."
    )
    return _notice(job, "FixDidNotWork", summary)


def limit_reached(
    limit: int, waiting: Sequence[AnyRow], now: datetime, lifts_at: datetime
) -> Event:
    rules = first_few(sorted({job.rule for job in waiting}))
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


def attribution(job: AnyRow) -> dict[str, str]:
    """Labels by which a rule or a silence can single out a job's alerts."""
    labels = {"job_id": job.id, "job_kind": job.kind, "rule": job.rule, "schedule": job.schedule}
    if place := action_of(job).place:
        labels[place[0]] = place[1]
    return {name: str(value) for name, value in labels.items() if value is not None}


def _notice(job: AnyRow, name: str, summary: str) -> Event:
    """It has the labels of the alert that caused the job, so that it reaches the same team."""
    own = {**attribution(job), "job_state": job.state}
    causes = (job.event or {}).get("labels", {})
    # With the other two, it would pass for that alert.
    left_out = {*own, "alertname", "severity"}
    inherited = {label: value for label, value in causes.items() if label not in left_out}
    return Event(
        source=JOB_SOURCE,
        kind="job-outcome",
        name=name,
        status=FIRING,
        severity=CRITICAL,
        host=(job.event or {}).get("host", ""),
        fingerprint=f"{name} {job.id}",
        summary=summary,
        labels=own | inherited,
        one_shot=True,
    )
