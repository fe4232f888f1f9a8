"""Raises the alerts about finished jobs: drift, failures, and fixes that did not work.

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
from app.domain.runbooks.run import RUNBOOK
from app.domain.sources.model import JOB_SOURCE
from app.jobs.drift import clears, close_unwatched_drift, drift_found_by, why_unwatched
from app.jobs.rows import description_of, find_job, labels_of, starter_of
from app.jobs.runs.changes import is_failure_in_held_page
from app.pipeline.service import raise_events
from app.store.alert_queries import BODY
from app.store.db import NOW
from app.store.listening import read_listening
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts, resolutions
from app.store.tables.jobs import JobRow, jobs


def report_outcomes(sweep_run: SweepRun) -> None:
    unreported = select(jobs.c.id).where(jobs.c.is_unreported)
    sweep_run.each(unreported.order_by(jobs.c.finished_at, jobs.c.id), _report)
    # After the reports, because a clean run is what resolves a drift alert.
    sweep_run.each(select(jobs.c.id).where(jobs.c.verification == Verification.PENDING), _verify)
    close_unwatched_drift(sweep_run)


def _report(work: UnitOfWork, job_id: int) -> None:
    job = find_job(work, job_id)
    if job.state in FAILURES:
        # A run raises one alert, however many of its steps fail.
        raise_events(work, [] if job.run_id else [_job_failed(work, job)])
    elif (drift := drift_found_by(job)) and _is_news(work, drift):
        raise_events(work, [drift])
    work.execute(update(jobs).where(jobs.c.id == job_id).values(is_unreported=False))


def _is_news(work: UnitOfWork, drift: Event) -> bool:
    if drift.status == FIRING:
        return why_unwatched(work.config(), drift) is None
    return _resolves_open_drift(work, drift)


def _resolves_open_drift(work: UnitOfWork, clean: Event) -> bool:
    is_open = (alerts.c.key == dedup_key(clean), alerts.c.resolved_at.is_(None))
    body = work.execute(select(BODY).where(*is_open)).scalar()
    return body is not None and clears(clean, event_from(body))


def _verify(work: UnitOfWork, job_id: int) -> None:
    job = find_job(work, job_id)
    this_job = update(jobs).where(jobs.c.id == job_id).values(verified_at=NOW)
    its_recheck = select(jobs).where(jobs.c.alert_id == job.alert_id, jobs.c.recheck_of == job_id)
    recheck, now = work.execute(its_recheck).first(), work.now()
    assert job.finished_at is not None and job.verify_within is not None
    listening = read_listening(work)
    deadline = listening.deadline_for_resolve(job.finished_at, job.verify_within)
    # Tocsin's own check resolves drift. A slow check must not count as a failed fix.
    is_being_checked = recheck is not None and (
        recheck.state in UNFINISHED or recheck.is_unreported
    )
    if _was_resolved_by(work, job, deadline if recheck is None else now):
        work.execute(this_job.values(verification=Verification.WORKED))
    elif listening.has_passed(deadline, now) and not is_being_checked:
        raise_events(work, [_fix_did_not_work(job)])
        work.execute(this_job.values(verification=Verification.FAILED, bar="did not fix it"))


def _was_resolved_by(work: UnitOfWork, job: JobRow, deadline: datetime) -> bool:
    """Only a resolve from the sender counts. An expiry or a manual close proves nothing."""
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


def _job_failed(work: UnitOfWork, job: JobRow) -> Event:
    ending = job.state.replace("_", " ")
    what = description_of(job) if job.kind == RUNBOOK else job.kind
    summary = f"Job {job.id} ({what}, started by {starter_of(job)}) {ending}: {job.error}"
    failure = _alert_about(job, "JobFailed", summary)
    if job.kind == RUNBOOK and is_failure_in_held_page(work, job):
        failure.paged_with = job.alert_id
    return failure


def _fix_did_not_work(job: JobRow) -> Event:
    assert job.event is not None and job.verify_within is not None
    summary = (
        f"Job {job.id} of rule {job.rule} succeeded, but the fix did not work:"
        f" {job.event['name']} was not resolved within {format_duration(job.verify_within)}."
    )
    return _alert_about(job, "FixDidNotWork", summary)


def _alert_about(job: JobRow, name: str, summary: str) -> Event:
    """It has the labels of the alert that caused the job, so that it reaches the same team."""
    own = {**labels_of(job), "job_state": job.state}
    alert_labels = (job.event or {}).get("labels", {})
    # With `alertname` and `severity`, rules and silences would mistake it for that alert.
    left_out = {*own, "alertname", "severity"}
    inherited = {label: value for label, value in alert_labels.items() if label not in left_out}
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
