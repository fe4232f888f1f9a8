"""Writes new jobs, with their approvals and approval messages, in one transaction."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import insert, select

from app.domain.config.snapshot import Config
from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.model import NewJob
from app.domain.messages.model import DeliveryKind, NewDelivery
from app.domain.runbooks.run import STORED_ACTIONS, RunPlan
from app.store.db import Transaction
from app.store.outbox import enqueue
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.tables.jobs import approvals, job_ids, jobs, runs


def next_job_id(tx: Transaction) -> int:
    job_id: int = tx.execute(select(job_ids.next_value())).scalar_one()
    return job_id


def open_jobs(work: UnitOfWork, config: Config, new_jobs: Sequence[NewJob], now: datetime) -> None:
    if not new_jobs:
        return
    work.execute(insert(jobs).values([_job_row(job, now) for job in new_jobs]))
    plans = {job.id: job.action for job in new_jobs if isinstance(job.action, RunPlan)}
    if plans:
        new_runs = [{"id": id, "runbook": plan.runbook} for id, plan in plans.items()]
        work.execute(insert(runs).values(new_runs))
    gated = [job for job in new_jobs if job.is_gated]
    if gated:
        rows = [_approval_row(config, job, now) for job in gated]
        work.execute(insert(approvals).values(rows))
        if any(row["readings_asked"] for row in rows):
            work.wake(WorkerTask.READINGS)
        send_notices(work, config, [job.id for job in gated])
    if len(gated) < len(new_jobs):
        work.wake(WorkerTask.JOBS)


def send_notices(work: UnitOfWork, config: Config, approval_ids: Sequence[int]) -> None:
    """The outbox holds only the id. The link is derived when the message is sent."""
    notices = [
        NewDelivery(channel, DeliveryKind.APPROVAL, f"approval {id}", job_id=id)
        for id in approval_ids
        for channel in config.approval_channels
    ]
    if notices:
        enqueue(work, notices)
        work.wake(WorkerTask.DELIVERIES)


def _job_row(job: NewJob, now: datetime) -> dict[str, object]:
    return {
        **vars(job.origin),
        "id": job.id,
        "kind": job.kind,
        "action": STORED_ACTIONS.dump(job.action),
        "key": job.action.key,
        "revision": job.revision,
        "plan_job_id": job.plan_job_id,
        "is_gated": job.is_gated,
        "approval_ttl": job.approval_ttl,
        "verify_within": job.verify_within,
        "state": job.state,
        "created_at": now,
    }


def _approval_row(config: Config, job: NewJob, now: datetime) -> dict[str, object]:
    # A job worker looks up the commit, so that the approval can show it. A plan has one already.
    needs_commit = config.runs_from_git(job.action) and job.plan_job_id is None
    return {
        "id": job.id,
        "state": ApprovalState.PENDING,
        "salt": secrets.token_hex(8),
        "created_at": now,
        "remind_at": now + job.approval_ttl / 2,
        "expires_at": now + job.approval_ttl,
        "readings_asked": int(needs_commit),
    }
