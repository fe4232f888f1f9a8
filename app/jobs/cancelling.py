"""Ends jobs that have not started. Every move is guarded, so it may race a claim or a decision."""

from collections.abc import Sequence

from sqlalchemy import select, update

from app.approvals.model import ApprovalState
from app.approvals.tables import approvals
from app.db import NOW, Transaction
from app.jobs.states import UNSTARTED, JobState
from app.jobs.tables import jobs


def cancel_unstarted(
    tx: Transaction,
    ids: Sequence[int],
    reason: str,
    *,
    approval_state: ApprovalState = ApprovalState.WITHDRAWN,
    by: str | None = None,
) -> list[int]:
    """Returns the jobs that it cancelled. A person's doing bars their rule for the episode."""
    # Approvals are locked before jobs, here and everywhere.
    pending = update(approvals).where(
        approvals.c.id.in_(ids), approvals.c.state == ApprovalState.PENDING
    )
    tx.execute(pending.values(state=approval_state, decided_at=NOW, decided_by=by, reason=reason))
    cancelled = (
        update(jobs)
        .where(jobs.c.id.in_(ids), jobs.c.state.in_(UNSTARTED))
        .values(state=JobState.CANCELLED, finished_at=NOW, error=reason, cancelled_by=by)
        .values(bar=None if by is None else f"was {reason}")
    )
    return list(tx.execute(cancelled.returning(jobs.c.id)).scalars())


def cancel_unstarted_of(tx: Transaction, starter: str, name: str, reason: str) -> None:
    """Cancel what a rule or a schedule is waiting to run."""
    waiting = select(jobs.c.id).where(
        jobs.c[starter] == name, jobs.c.person.is_(None), jobs.c.state.in_(UNSTARTED)
    )
    cancel_unstarted(tx, tx.execute(waiting).scalars().all(), reason)
