"""Reading a stored job."""

from dataclasses import fields
from datetime import datetime

from sqlalchemy import select

from app.config.snapshot import Config
from app.db import AnyRow, Transaction
from app.errors import NotFound
from app.events.model import event_from
from app.jobs.action import JobAction
from app.jobs.kinds import JOB_ACTIONS
from app.jobs.model import Origin
from app.jobs.tables import jobs
from app.silences.model import Silence


def find_job(tx: Transaction, job_id: int) -> AnyRow:
    row = tx.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFound(f"There is no job {job_id}. It may have passed its retention.")
    return row


def action_of(job: AnyRow) -> JobAction:
    action: JobAction = JOB_ACTIONS.load(job.action)
    return action


def is_planning(job: AnyRow) -> bool:
    """Whether it only makes the plan for another job, which then waits for an approval."""
    return bool(job.kind != job.action["kind"])


def origin_of(job: AnyRow) -> Origin:
    return Origin(**{field.name: getattr(job, field.name) for field in fields(Origin)})


def starter_of(job: AnyRow) -> str:
    if job.person is not None:
        return str(job.person)
    return f"rule {job.rule}" if job.rule else f"schedule {job.schedule}"


def silence_over(job: AnyRow, config: Config, now: datetime) -> Silence | None:
    """The silence that holds a rule's job. What a person asked for is never held."""
    if job.event is None or job.person is not None:
        return None
    return config.silences.covering(event_from(job.event), now)
