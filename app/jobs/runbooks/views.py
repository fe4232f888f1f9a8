"""Reading runs, with their steps."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, TypedDict

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.base.errors import NotFound
from app.domain.runbooks.run import PlannedStep, StepState
from app.domain.runbooks.wait import Wait
from app.jobs.rows import plan_of
from app.jobs.service import JobView, cancel_job, present_job
from app.store.db import Transaction
from app.store.paging import Page, PageRequest, read_page_together
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.jobs import JobRow, StepRow, jobs, run_steps, runs

_RUNS = select(jobs).join(runs)


class StepView(TypedDict):
    name: str
    kind: str
    description: str
    state: str
    # Why it waits, or why it ended as it did.
    reason: str | None
    on_failure_of: str | None
    always: bool
    job_id: int | None
    started_at: datetime | None
    finished_at: datetime | None


class RunView(JobView):
    runbook: str
    params: Mapping[str, str]
    steps: list[StepView]


@transactional
def list_runs(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> Page[RunView]:
    actor.require(Permission.VIEW)
    columns = {**jobs.c, "runbook": runs.c.runbook}
    query = _RUNS.where(*(columns[name] == value for name, value in filters.items()))
    return read_page_together(work, query, page, partial(_present_runs, work, actor))


@transactional
def get_run(work: UnitOfWork, actor: Actor, run_id: int) -> RunView:
    actor.require(Permission.VIEW)
    run = work.execute(_RUNS.where(jobs.c.id == run_id)).first()
    if run is None:
        raise NotFound(f"There is no run {run_id}. It may have passed its retention.")
    return present_run(work, actor, run)


def cancel_run(runtime: Runtime, actor: Actor, run_id: int) -> RunView:
    actor.require(Permission.RESPOND)
    get_run(runtime, actor, run_id)
    cancel_job(runtime, actor, run_id)
    return get_run(runtime, actor, run_id)


def present_run(tx: Transaction, actor: Actor, run: JobRow) -> RunView:
    return _present_runs(tx, actor, [run])[0]


def steps_of(tx: Transaction, run: JobRow) -> list[StepView]:
    return _Progress(tx, [run.id]).steps_of(run)


def _present_runs(tx: Transaction, actor: Actor, rows: Sequence[JobRow]) -> list[RunView]:
    progress = _Progress(tx, [run.id for run in rows])

    def view_of(run: JobRow) -> RunView:
        plan = plan_of(run)
        return {
            **present_job(actor, run),
            "runbook": plan.runbook,
            "params": plan.params,
            "steps": progress.steps_of(run),
        }

    return [view_of(run) for run in rows]


class _Progress:
    """The steps that some runs have reached, and the latest job of each."""

    def __init__(self, tx: Transaction, run_ids: list[int]) -> None:
        reached = tx.execute(select(run_steps).where(run_steps.c.run_id.in_(run_ids)))
        self._rows = {(row.run_id, row.name): row for row in reached}
        their_jobs = tx.execute(select(jobs).where(jobs.c.run_id.in_(run_ids)).order_by(jobs.c.id))
        self._jobs = {(job.run_id, job.step): job for job in their_jobs}

    def steps_of(self, run: JobRow) -> list[StepView]:
        views = []
        for step in plan_of(run).steps:
            key = run.id, step.name
            views.append(_present_step(step, self._rows.get(key), self._jobs.get(key)))
        return views


def _present_step(step: PlannedStep, row: StepRow | None, job: JobRow | None) -> StepView:
    view: StepView = {
        "name": step.name,
        "kind": step.action.kind,
        "description": step.action.describe(),
        "state": row.state if row else StepState.PENDING,
        "reason": row.reason if row else None,
        "on_failure_of": step.on_failure_of,
        "always": step.always,
        "job_id": job.id if job else None,
        "started_at": job.started_at if job else None,
        "finished_at": row.finished_at if row else None,
    }
    if row and isinstance(step.action, Wait) and row.state != StepState.SKIPPED:
        view["started_at"] = row.reached_at
    if row and job and row.finished_at is None:
        # The step's own row follows its job a moment later.
        view["state"], view["reason"] = job.state, job.error or job.waiting_reason
    return view
