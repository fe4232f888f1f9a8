"""What a job worker reads for an approval, since the API has neither tools nor credentials.

For an apply it reads the workspace's state, to see whether the plan is stale. For any other job
from git it reads the commit, so that the job runs the code that was approved.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import structlog
from sqlalchemy import and_, select, update

from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.model import StateVersion
from app.domain.jobs.states import JobEnded
from app.jobs.leasing import save_output
from app.jobs.plans import has_plan
from app.jobs.preparing import checkout_of, execution_of
from app.jobs.rows import action_of, find_job, lacks_commit, starter_of
from app.jobs.runners import STATE_READERS
from app.jobs.running.checkout import Checkout
from app.jobs.running.execution import Execution
from app.jobs.running.output import Output
from app.store.db import Transaction
from app.store.runtime import Runtime, UnitOfWork, WorkerTask
from app.store.tables.jobs import ApprovalRow, JobRow, approvals, jobs

log = structlog.get_logger()

# With no answer by then, the last recorded state is used. The job checks again when it starts.
READING_SECONDS = 15

NEEDS_READING = and_(
    approvals.c.state == ApprovalState.PENDING,
    approvals.c.readings_asked > approvals.c.readings_done,
)


def ask_for_reading(runtime: Runtime, approval_id: int) -> None:
    """Ask a job worker for the state or the commit, if one is needed, and wait for the answer."""
    asked = runtime.run(partial(_ask, approval_id))
    is_done = select(approvals.c.readings_done >= asked).where(approvals.c.id == approval_id)
    deadline = time.monotonic() + READING_SECONDS
    while asked and time.monotonic() < deadline:
        if runtime.run(lambda work: work.execute(is_done).scalar()):
            return
        time.sleep(0.1)


def take_readings(runtime: Runtime) -> None:
    """Runs on a job worker, and answers every open request."""
    unanswered = select(approvals.c.id, approvals.c.readings_asked).where(NEEDS_READING)
    for approval in runtime.run(lambda work: work.execute(unanswered).all()):
        job, version = runtime.run(partial(find_job, job_id=approval.id)), None
        if job.plan_job_id is not None:
            version = _read_state_version(runtime, job)
        elif job.commit is None:
            _pin_commit(runtime, job)
        answer = (
            update(approvals)
            .where(approvals.c.id == approval.id)
            .where(approvals.c.readings_done < approval.readings_asked)
            .values(readings_done=approval.readings_asked, state_version=version)
        )
        runtime.run(partial(UnitOfWork.execute, statement=answer))


def why_stale(tx: Transaction, approval: ApprovalRow, job: JobRow) -> str | None:
    if job.plan_job_id is None:
        return None
    plan = find_job(tx, job.plan_job_id)
    later = select(jobs).where(
        jobs.c.key == job.key, jobs.c.id != plan.id, jobs.c.started_at >= plan.finished_at
    )
    since = tx.execute(later.order_by(jobs.c.started_at, jobs.c.id)).all()
    # The state that a worker just read, or else the last one that a job recorded.
    readings = [approval.state_version, *(other.state_version for other in reversed(since))]
    current = next(filter(None, readings), None)
    if current is not None and current != plan.state_version:
        return _describe_state_change(
            job, plan, current, [other for other in since if other.plan_job_id]
        )
    return (
        None
        if has_plan(tx, plan.id)
        else "The saved plan was deleted. Reject this, and plan again."
    )


def _describe_state_change(
    job: JobRow, plan: JobRow, current: StateVersion, applies: list[JobRow]
) -> str:
    assert plan.state_version is not None
    movers = [
        f"job {other.id} ({other.kind}, started by {starter_of(other)})"
        for other in applies
        if other.result is not None or other.state_version is None
    ]
    _, name = action_of(job).code_source or (None, job.key)
    return (
        f"The plan is stale: the state of {name} moved from serial"
        f" {plan.state_version['serial']} to {current['serial']} after job {plan.id} planned it."
        f" It was moved by {' and '.join(movers) or 'a change made outside Tocsin'}."
        " Reject this, and plan again."
    )


def _ask(approval_id: int, work: UnitOfWork) -> int:
    its_own = (approvals.c.id == approval_id, approvals.c.state == ApprovalState.PENDING)
    job = work.execute(select(jobs).join(approvals).where(*its_own)).first()
    if job is None or not (job.plan_job_id is not None or lacks_commit(work, job)):
        return 0
    asking = update(approvals).where(*its_own).values(readings_asked=approvals.c.readings_asked + 1)
    asked: int | None = work.execute(asking.returning(approvals.c.readings_asked)).scalar()
    work.wake(WorkerTask.READINGS)
    return asked or 0


def _pin_commit(runtime: Runtime, job: JobRow) -> None:
    """The first commit found stays, because an approver may already have seen it."""
    try:
        with _reading(runtime, job) as (execution, checkout):
            commit = checkout.latest_commit(execution)
    except JobEnded as ending:
        error = runtime.redactor().text(f"Could not find the commit to run. {ending}\n")
        runtime.run(partial(_report_error, job.id, error))
        return
    unpinned = update(jobs).where(jobs.c.id == job.id, jobs.c.commit.is_(None))
    runtime.run(partial(UnitOfWork.execute, statement=unpinned.values(commit=commit)))


def _report_error(job_id: int, error: str, work: UnitOfWork) -> None:
    # The lock keeps two workers from adding to the job's output at once.
    unpinned = select(jobs.c.id).where(jobs.c.id == job_id, jobs.c.commit.is_(None))
    if work.execute(unpinned.with_for_update(key_share=True)).first():
        save_output(work, job_id, error)


def _read_state_version(runtime: Runtime, job: JobRow) -> StateVersion | None:
    try:
        with _reading(runtime, job) as (execution, checkout):
            return STATE_READERS[type(action_of(job))](execution, checkout)
    except JobEnded as ending:
        log.warning("state could not be read", job_id=job.id, error=str(ending))
        return None


@contextmanager
def _reading(runtime: Runtime, job: JobRow) -> Iterator[tuple[Execution, Checkout]]:
    checkout = runtime.run(partial(checkout_of, job=job))
    marker, output = secrets.token_hex(16), Output(runtime.redactor())
    with execution_of(runtime, job, checkout, marker, output, lambda: True) as execution:
        execution.timeout = timedelta(seconds=4 * READING_SECONDS)
        yield execution, checkout
