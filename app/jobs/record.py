"""Counts of a rule's runs and their outcomes."""

from datetime import datetime
from typing import TypedDict

from sqlalchemy import func, select

from app.domain.jobs.states import FAILURES, JobState, Verification
from app.store.db import Transaction
from app.store.tables.jobs import jobs


class RuleRecord(TypedDict):
    runs: int
    succeeded: int
    failed: int
    worked: int
    did_not_work: int
    last_run_at: datetime | None


def record_of(tx: Transaction, rule: str, kind: str) -> RuleRecord:
    """Counts the jobs within retention. The plan before an apply does not count as a run."""
    query = select(
        func.count(jobs.c.started_at).label("runs"),
        func.count().filter(jobs.c.state == JobState.SUCCEEDED).label("succeeded"),
        func.count().filter(jobs.c.state.in_(FAILURES)).label("failed"),
        func.count().filter(jobs.c.verification == Verification.WORKED).label("worked"),
        func.count().filter(jobs.c.verification == Verification.FAILED).label("did_not_work"),
        func.max(jobs.c.started_at).label("last_run_at"),
    ).where(jobs.c.rule == rule, jobs.c.kind == kind)
    counts = tx.execute(query).one()
    return {
        "runs": counts.runs,
        "succeeded": counts.succeeded,
        "failed": counts.failed,
        "worked": counts.worked,
        "did_not_work": counts.did_not_work,
        "last_run_at": counts.last_run_at,
    }
