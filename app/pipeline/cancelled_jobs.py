"""Cancels jobs. Each update checks the state, so it is safe beside a claim or an approval."""

from collections.abc import Callable, Sequence

from sqlalchemy import ColumnElement, select, update

from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.states import UNSTARTED, JobState
from app.pipeline.job_transitions import move_jobs
from app.store.db import NOW, Transaction
from app.store.tables.jobs import JobRow, approvals, jobs


def cancel_unstarted(
    tx: Transaction,
    ids: Sequence[int],
    reason: str,
    *,
    approval_state: ApprovalState = ApprovalState.WITHDRAWN,
    by: str | None = None,
) -> list[int]:
    """Returns the jobs that it cancelled. If `by` is set, their rules do not retry."""
    # Approvals are locked before jobs, here and everywhere.
    pending = update(approvals).where(
        approvals.c.id.in_(ids), approvals.c.state == ApprovalState.PENDING
    )
    tx.execute(pending.values(state=approval_state, decided_at=NOW, decided_by=by, reason=reason))
    cancelled = (
        move_jobs(*UNSTARTED, to=JobState.CANCELLED)
        .where(jobs.c.id.in_(ids))
        .values(finished_at=NOW, error=reason, cancelled_by=by)
        .values(bar=None if by is None else f"was {reason}")
    )
    return list(tx.execute(cancelled.returning(jobs.c.id)).scalars())


def cancel_unstarted_of(
    tx: Transaction, starter: str, name: str, why: Callable[[JobRow], str | None]
) -> None:
    """Cancel each job that a rule or a schedule is waiting to run, if `why` gives a reason."""
    waiting = select(jobs).where(
        jobs.c[starter] == name,
        jobs.c.recheck_of.is_(None),
        jobs.c.state.in_(UNSTARTED),
    )
    for job in tx.execute(waiting.order_by(jobs.c.id)).all():
        if reason := why(job):
            cancel_unstarted(tx, [job.id], reason)


def ask_to_stop(tx: Transaction, which: ColumnElement[bool], by: str, reason: str) -> list[int]:
    """Returns the running jobs that were asked. Each is cancelled once it has stopped."""
    running = update(jobs).where(which, jobs.c.state == JobState.RUNNING)
    asked = running.values(cancelled_by=by, cancel_reason=reason)
    return sorted(tx.execute(asked.returning(jobs.c.id)).scalars())
