"""How a rule's jobs have gone."""

from sqlalchemy import func, select

from app.domain.jobs.states import FAILURES, JobState, Verification
from app.store.db import Transaction
from app.store.paging import View
from app.store.tables.jobs import jobs


def record_of(tx: Transaction, rule: str, kind: str) -> View:
    """Over the jobs still kept. The plan that precedes an apply is not a run of its own."""
    query = select(
        func.count(jobs.c.started_at).label("runs"),
        func.count().filter(jobs.c.state == JobState.SUCCEEDED).label("succeeded"),
        func.count().filter(jobs.c.state.in_(FAILURES)).label("failed"),
        func.count().filter(jobs.c.verification == Verification.WORKED).label("worked"),
        func.count().filter(jobs.c.verification == Verification.FAILED).label("did_not_work"),
        func.max(jobs.c.started_at).label("last_run_at"),
    ).where(jobs.c.rule == rule, jobs.c.kind == kind)
    return tx.execute(query).one()._asdict()
