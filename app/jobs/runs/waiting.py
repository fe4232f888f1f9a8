"""Finds the runs that the sweep can leave alone, with a few statements for all of them.

Advancing a run takes a transaction of its own, and most open runs only wait.
"""

from datetime import datetime
from typing import Protocol

from marshmallow import ValidationError
from sqlalchemy import select

from app.domain.events.model import FIRING
from app.domain.jobs.states import JobState
from app.domain.runbooks.run import StepState
from app.domain.runbooks.wait import Wait
from app.jobs.gate import Gate, JobAtGate
from app.jobs.rows import plan_of
from app.store.runtime import UnitOfWork
from app.store.tables.jobs import jobs, run_steps, runs

_job_state = select(jobs.c.state).where(jobs.c.id == run_steps.c.job_id).scalar_subquery()
_CURRENT_STEPS = select(
    *run_steps.c["run_id", "name", "state", "reached_at"], _job_state.label("job_state")
).where(run_steps.c.finished_at.is_(None))


class _CurrentStep(Protocol):
    name: str
    state: str
    reached_at: datetime
    job_state: str | None


def runs_still_waiting(work: UnitOfWork) -> list[int]:
    """Those at a wait or at a step's approval, with nothing to end it. In doubt, a run is not."""
    open_ids = work.execute(select(runs.c.id).where(runs.c.is_open)).scalars().all()
    if not open_ids:
        return []
    steps = work.execute(_CURRENT_STEPS.where(run_steps.c.run_id.in_(open_ids))).all()
    gate = Gate(work)
    loaded = gate.read_ahead([step.run_id for step in steps])
    return [
        run.id for step in steps if (run := loaded.get(step.run_id)) and _waits(gate, run, step)
    ]


def _waits(gate: Gate, run: JobAtGate, step: _CurrentStep) -> bool:
    if run.state != JobState.RUNNING or run.cancel_reason or run.alert_state != FIRING:
        return False
    try:
        action = plan_of(run).step_named(step.name).action
        if gate.why_outdated(run.id):
            return False
    except ValidationError:
        # Advancing it reports the error.
        return False
    if isinstance(action, Wait):
        return step.state == StepState.WAITING and gate.now < step.reached_at + action.longest
    return step.state == step.job_state == JobState.AWAITING_APPROVAL
