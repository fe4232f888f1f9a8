"""Feeds what finished jobs found into the pipeline: drift, failures, and fixes that did not work.

Each job is marked in the transaction that raises its event, so a restart neither loses nor
repeats a page.
"""

from datetime import datetime

from sqlalchemy import exists, select, update

from app.base.durations import format_duration
from app.domain.alerts.model import Ending
from app.domain.events.model import FIRING, Event, dedup_key, event_from
from app.domain.events.severity import CRITICAL
from app.domain.jobs.states import FAILURES, UNFINISHED, Verification
from app.domain.sources.model import JOB_SOURCE
from app.jobs.drift import clears, drift_found_by
from app.jobs.rows import attribution, find_job, starter_of
from app.pipeline.service import raise_events
from app.store.alert_queries import BODY
from app.store.db import NOW, AnyRow
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts, resolutions
from app.store.tables.jobs import jobs


def report_outcomes(sweep_run: SweepRun) -> None:
    unreported = select(jobs.c.id).where(jobs.c.is_unreported)
    sweep_run.each(unreported.order_by(jobs.c.finished_at, jobs.c.id), _report)
    # After the reports, because a clean run is what resolves a drift alert.
    sweep_run.each(select(jobs.c.id).where(jobs.c.verification == Verification.PENDING), _verify)


def _report(work: UnitOfWork, job_id: int) -> None:
    job = find_job(work, job_id)
    event = failure_of(job) if job.state in FAILURES else drift_found_by(job)
    if event is not None and (event.status == FIRING or _closes_something(work, event)):
        raise_events(work, [event])
    work.execute(update(jobs).where(jobs.c.id == job_id).values(is_unreported=False))


def _closes_something(work: UnitOfWork, clean: Event) -> bool:
    is_open = (alerts.c.key == dedup_key(clean), alerts.c.resolved_at.is_(None))
    body = work.execute(select(BODY).where(*is_open)).scalar()
    return body is not None and clears(clean, event_from(body))


def _verify(work: UnitOfWork, job_id: int) -> None:
    job = find_job(work, job_id)
    this_job = update(jobs).where(jobs.c.id == job_id).values(verified_at=NOW)
    its_recheck = select(jobs).where(jobs.c.alert_id == job.alert_id, jobs.c.recheck_of == job_id)
    recheck, now = work.execute(its_recheck).first(), work.now()
    deadline = job.finished_at + job.verify_within
    # Drift is resolved by Tocsin's own check, and that check's delay is no fault of the fix.
    is_being_checked = recheck is not None and (
        recheck.state in UNFINISHED or recheck.is_unreported
    )
    if _was_resolved_by(work, job, deadline if recheck is None else now):
        work.execute(this_job.values(verification=Verification.WORKED))
    elif now >= deadline and not is_being_checked:
        raise_events(work, [fix_that_failed(job)])
        work.execute(this_job.values(verification=Verification.FAILED, bar="did not fix it"))


def _was_resolved_by(work: UnitOfWork, job: AnyRow, deadline: datetime) -> bool:
    """Only the sender's word counts: an expiry or a manual close proves nothing."""
    by_its_sender = exists().where(
        alerts.c.id == job.alert_id,
        alerts.c.ending == Ending.RESOLVED,
        alerts.c.resolved_at <= deadline,
    )
    after_being_closed = exists().where(
        resolutions.c.key == job.alert_key,
        resolutions.c.alert_id.is_(None),
        resolutions.c.received_at.between(job.started_at, deadline),
    )
    return bool(work.execute(select(by_its_sender | after_being_closed)).scalar())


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
