"""A worker's database steps for a job: claim it, renew its lease, save its output, finish it."""

import secrets
import socket
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, func, insert, select, update

from app.domain.jobs.model import NewJob
from app.domain.jobs.states import JobEnded, JobState, Verification
from app.domain.runbooks.run import RUNBOOK
from app.jobs.conditions import Condition
from app.jobs.drift import recheck_drift
from app.jobs.gate import JOBS_AT_GATE, Gate, JobAtGate, lock_gate
from app.jobs.plans import delete_unneeded_plans, save_plan
from app.jobs.rows import action_of, is_planning, origin_of
from app.jobs.running.execution import LEASE_RENEWAL_TIMEOUT, Findings
from app.pipeline.job_transitions import end_jobs, move_jobs
from app.pipeline.new_jobs import next_job_id, open_jobs
from app.store.db import NOW, Transaction
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.tables.jobs import JobRow, job_output, jobs

LEASE = timedelta(seconds=LEASE_RENEWAL_TIMEOUT + 5)

WORKER_GONE = (
    "Its worker stopped or lost contact with the database. The job may have done part of its work."
)


def claim_job(work: UnitOfWork) -> JobRow | None:
    """Mark the oldest job that passes the gate as running. It is spawned once this commits."""
    is_queued = jobs.c.state == JobState.QUEUED
    if not work.execute(select(exists().where(is_queued))).scalar():
        return None
    lock_gate(work)
    gate = Gate(work)
    for job in _queued_jobs(work):
        if gate.check(job) is None and (started := _start(work, job, gate.now)):
            gate.count_start(job)
            # There may be more, for another worker.
            work.wake(WorkerTask.JOBS)
            return started
    return None


def renew_lease(tx: Transaction, job: JobRow) -> JobEnded | None:
    """Returns the reason, if the job must now stop."""
    renewed = update(jobs).where(_is_running(job)).values(leased_until=NOW + LEASE)
    row = tx.execute(renewed.returning(jobs.c.cancelled_by, jobs.c.cancel_reason)).first()
    if row is None:
        return JobEnded(WORKER_GONE, JobState.INTERRUPTED)
    if row.cancelled_by is not None:
        return JobEnded(row.cancel_reason or f"cancelled by {row.cancelled_by}", JobState.CANCELLED)
    return None


def save_output(tx: Transaction, job_id: int, text: str) -> None:
    if text:
        end = func.max(job_output.c.position + func.length(job_output.c.text))
        position = select(func.coalesce(end, 0)).where(job_output.c.job_id == job_id)
        row = {"job_id": job_id, "position": position.scalar_subquery(), "text": text}
        tx.execute(insert(job_output).values(row))


def finish_job(work: UnitOfWork, job: JobRow, findings: Findings, ending: JobEnded | None) -> None:
    if job.alert_key is not None:
        # The pipeline's lock, so that the alert cannot end before the apply's approval is stored.
        work.advisory_lock(job.alert_key)
    state = JobState.SUCCEEDED if ending is None else ending.state
    only_planned = is_planning(job)
    needs_verification = state is JobState.SUCCEEDED and job.verify_within and not only_planned
    finished = (
        end_jobs(JobState.RUNNING, state, None if ending is None else str(ending))
        .where(jobs.c.id == job.id)
        .values(verification=Verification.PENDING if needs_verification else None)
        .values({name: value for name, value in vars(findings).items() if name != "plan"})
    )
    was_running = work.execute(finished).rowcount == 1
    # Release it even if a sweep marked the job as interrupted: its processes have now ended.
    release_key(work, job.id)
    if was_running and state is JobState.SUCCEEDED and findings.plan is not None:
        save_plan(work, work.runtime.keyring, job.id, findings.plan)
        if only_planned:
            _offer_apply(work, job)
    if was_running and state is JobState.SUCCEEDED and not only_planned and job.run_id is None:
        recheck_drift(work, job)
    delete_unneeded_plans(work)


def release_key(work: UnitOfWork, job_id: int) -> bool:
    holding = update(jobs).where(jobs.c.id == job_id, jobs.c.holds_key)
    work.wake(WorkerTask.JOBS)
    released = holding.where(jobs.c.state != JobState.RUNNING).values(holds_key=False)
    return work.execute(released).rowcount == 1


def _queued_jobs(tx: Transaction) -> Iterator[JobAtGate]:
    """Oldest first. Most often the first may start, so the rest are loaded only if needed."""
    queued = JOBS_AT_GATE.where(jobs.c.state == JobState.QUEUED)
    first = tx.execute(queued.limit(1)).first()
    if first is not None:
        yield first
        yield from tx.execute(queued.where(jobs.c.id > first.id)).all()


def _start(tx: Transaction, job: JobRow, now: datetime) -> JobRow | None:
    # A run has no process, so no worker holds it and it outlives them all.
    leased_until = None if job.kind == RUNBOOK else NOW + LEASE
    return tx.execute(
        move_jobs(JobState.QUEUED, to=JobState.RUNNING)
        .where(jobs.c.id == job.id)
        .values(started_at=now, holds_key=True)
        .values(worker=socket.gethostname(), lease_token=secrets.token_hex(16))
        .values(leased_until=leased_until)
        .returning(jobs)
    ).first()


def _is_running(job: JobRow) -> ColumnElement[bool]:
    return and_(jobs.c.id == job.id, jobs.c.state == JobState.RUNNING)


def _offer_apply(work: UnitOfWork, plan_job: JobRow) -> None:
    gate = Gate(work)
    for refusal in gate.refusals_by_id(plan_job.id):
        # Someone who has acknowledged the alert may still want to approve the fix.
        if refusal.is_final and refusal.condition is not Condition.UNACKNOWLEDGED:
            gate.record(plan_job, replace(refusal, reason=f"no apply follows: {refusal.reason}"))
            return
    apply = NewJob(
        id=next_job_id(work),
        action=action_of(plan_job),
        origin=origin_of(plan_job),
        revision=plan_job.revision,
        approval_ttl=plan_job.approval_ttl,
        verify_within=plan_job.verify_within,
        plan_job_id=plan_job.id,
    )
    open_jobs(work, work.config(), [apply], work.now())
    work.execute(update(jobs).where(jobs.c.id == plan_job.id).values(apply_job_id=apply.id))
