"""Whether a workspace's state has moved since a plan was made, and what moved it."""

import secrets
import time
from datetime import timedelta
from functools import partial

import structlog
from sqlalchemy import select, update

from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.states import JobEnded
from app.jobs.plans import has_plan
from app.jobs.preparing import checkout_of, execution_of
from app.jobs.rows import action_of, find_job, starter_of
from app.jobs.runners import STATE_READERS
from app.jobs.running.output import Output
from app.store.db import AnyRow, Transaction
from app.store.runtime import Runtime, UnitOfWork, WorkerTask
from app.store.tables.approvals import approvals
from app.store.tables.jobs import jobs

log = structlog.get_logger()

# If no worker answers in time, what is on record decides. The job checks again when it starts.
READING_SECONDS = 15


def ask_for_reading(runtime: Runtime, approval_id: int) -> None:
    """Have a job worker read the state behind a pending apply, and wait a while for it."""
    asked = runtime.run(partial(_ask, approval_id))
    is_done = select(approvals.c.readings_done >= asked).where(approvals.c.id == approval_id)
    deadline = time.monotonic() + READING_SECONDS
    while asked and time.monotonic() < deadline:
        if runtime.run(lambda work: work.execute(is_done).scalar()):
            return
        time.sleep(0.1)


def take_readings(runtime: Runtime) -> None:
    """On a job worker: answer everyone who has asked."""
    unanswered = select(approvals.c.id, approvals.c.readings_asked).where(
        approvals.c.state == ApprovalState.PENDING,
        approvals.c.readings_asked > approvals.c.readings_done,
    )
    for approval in runtime.run(lambda work: work.execute(unanswered).all()):
        version = _read_state_version(runtime, approval.id)
        answer = (
            update(approvals)
            .where(approvals.c.id == approval.id)
            .where(approvals.c.readings_done < approval.readings_asked)
            .values(readings_done=approval.readings_asked, state_version=version)
        )
        runtime.run(partial(UnitOfWork.execute, statement=answer))


def why_stale(tx: Transaction, approval: AnyRow, job: AnyRow) -> str | None:
    if job.plan_job_id is None:
        return None
    plan = find_job(tx, job.plan_job_id)
    later = select(jobs).where(
        jobs.c.key == job.key, jobs.c.id != plan.id, jobs.c.started_at >= plan.finished_at
    )
    since = tx.execute(later.order_by(jobs.c.started_at, jobs.c.id)).all()
    # A live reading, or else the last that a job happened to take.
    readings = [approval.state_version, *(other.state_version for other in reversed(since))]
    current = next(filter(None, readings), plan.state_version)
    if current != plan.state_version:
        return _moved(job, plan, current, [other for other in since if other.plan_job_id])
    return None if has_plan(tx, plan.id) else "The plan is no longer kept. Reject, and plan again."


def _moved(job: AnyRow, plan: AnyRow, current: dict[str, object], applies: list[AnyRow]) -> str:
    movers = [
        f"job {other.id} ({other.kind}, started by {starter_of(other)})"
        for other in applies
        if other.result is not None or other.state_version is None
    ]
    _, name = action_of(job).place or (None, job.key)
    return (
        f"The plan is stale: the state of {name} moved from serial"
        f" {plan.state_version['serial']} to {current['serial']} after job {plan.id} planned it."
        f" It was moved by {' and '.join(movers) or 'a change made outside Tocsin'}."
        " Reject this, and plan again."
    )


def _ask(approval_id: int, work: UnitOfWork) -> int:
    is_apply = (
        select(jobs.c.plan_job_id.is_not(None)).where(jobs.c.id == approval_id).scalar_subquery()
    )
    asking = (
        update(approvals)
        .where(approvals.c.id == approval_id, approvals.c.state == ApprovalState.PENDING, is_apply)
        .values(readings_asked=approvals.c.readings_asked + 1)
    )
    asked: int | None = work.execute(asking.returning(approvals.c.readings_asked)).scalar()
    if asked:
        work.wake(WorkerTask.READINGS)
    return asked or 0


def _read_state_version(runtime: Runtime, job_id: int) -> dict[str, object] | None:
    try:
        job = runtime.run(partial(find_job, job_id=job_id))
        site = runtime.run(partial(checkout_of, job=job))
        output = Output(runtime.redactor())
        with execution_of(runtime, job, site, secrets.token_hex(16), output, lambda: True) as it:
            it.timeout = timedelta(seconds=4 * READING_SECONDS)
            return STATE_READERS[type(action_of(job))](it, site)
    except JobEnded as ending:
        log.warning("state could not be read", job_id=job_id, error=str(ending))
        return None
