"""Reading stored jobs."""

import json
from dataclasses import fields
from datetime import datetime
from functools import lru_cache
from typing import TypedDict

from sqlalchemy import exists, func, select

from app.base.errors import NotFound
from app.domain.jobs.action import JobAction
from app.domain.jobs.code_sources import CodeSource
from app.domain.jobs.model import Origin
from app.domain.jobs.states import FAILURES, JobState, Verification
from app.domain.runbooks.run import RUNBOOK, STORED_ACTIONS, PlannedStep, RunPlan
from app.store.db import Transaction
from app.store.runtime import UnitOfWork
from app.store.tables.jobs import JobRow, jobs


def find_job(tx: Transaction, job_id: int) -> JobRow:
    row = tx.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFound(f"There is no job {job_id}. It may have passed its retention.")
    return row


def action_of(job: JobRow) -> JobAction:
    return _load_action(json.dumps(job.action))


# Loading is slow, and one job's action is needed several times to list it or to start it.
@lru_cache(maxsize=64)
def _load_action(stored: str) -> JobAction:
    action: JobAction = STORED_ACTIONS.load(json.loads(stored))
    return action


def plan_of(run: JobRow) -> RunPlan:
    plan = action_of(run)
    assert isinstance(plan, RunPlan)
    return plan


def run_id_of(job: JobRow) -> int | None:
    """The run that it is, or that it is a step of."""
    return job.id if job.kind == RUNBOOK else job.run_id


def is_planning(job: JobRow) -> bool:
    """Whether it only makes the plan for another job, which then waits for an approval."""
    return job.kind != str(job.action["kind"])


def description_of(job: JobRow) -> str:
    action = action_of(job)
    if isinstance(action, RunPlan):
        return action.title
    return action.describe_planning() if is_planning(job) else action.describe()


def code_source_of(work: UnitOfWork, job: JobRow) -> CodeSource | None:
    """Its workspace or project as it was configured when the job, or its plan, was made."""
    if (named := action_of(job).code_source) is None:
        return None
    first_job = job if job.plan_job_id is None else find_job(work, job.plan_job_id)
    config = work.runtime.configs.as_it_was(work, first_job.revision)
    source: CodeSource | None = config.items_of(named[0]).get(named[1])
    return source


def lacks_commit(work: UnitOfWork, job: JobRow) -> bool:
    """Whether it needs an approval and runs from git, but its commit is not known yet."""
    if not job.is_gated or job.plan_job_id is not None or job.commit is not None:
        return False
    source = code_source_of(work, job)
    return source is not None and source.git is not None


def origin_of(job: JobRow) -> Origin:
    return Origin(**{field.name: getattr(job, field.name) for field in fields(Origin)})


def starter_of(job: JobRow) -> str:
    if job.recheck_of is not None:
        return f"the check after job {job.recheck_of}"
    starter = job.person or (f"rule {job.rule}" if job.rule else f"schedule {job.schedule}")
    return starter if job.run_id is None else f"{starter}, as step {job.step} of run {job.run_id}"


def labels_of(job: JobRow) -> dict[str, str]:
    """The labels of a job's alerts, for rules and silences to match."""
    labels = {"job_id": job.id, "job_kind": job.kind, "rule": job.rule, "schedule": job.schedule}
    labels["runbook"] = job.action.get("runbook")
    if source := action_of(job).code_source:
        kind, name = source
        labels[kind] = name
    return {name: str(value) for name, value in labels.items() if value is not None}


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


def lock_alert_of(tx: Transaction, job_id: int) -> None:
    """Nothing is decided about the job's alert until the commit."""
    if alert_key := tx.execute(select(jobs.c.alert_key).where(jobs.c.id == job_id)).scalar():
        tx.advisory_lock(alert_key)


def tidies_up(tx: Transaction, run: JobRow, step: PlannedStep) -> bool:
    """Whether it is marked `always`, and its run has started a step that may need it."""
    has_started = exists().where(jobs.c.run_id == run.id, jobs.c.started_at.is_not(None))
    return step.always and bool(tx.execute(select(has_started)).scalar())
