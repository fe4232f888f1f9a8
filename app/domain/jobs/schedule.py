"""A schedule: a job, and when to start it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validates_schema

from app.base.cron import DEFAULT_TIMEZONE, CronField, TimezoneField, next_by_cron
from app.base.fields import Duration, ModelSchema, Name
from app.domain.jobs.model import NewJob, Origin
from app.domain.jobs.request import JobRequest, JobRequestSchema


@dataclass(frozen=True, kw_only=True)
class Schedule(JobRequest):
    name: Annotated[str, Name()]
    every: Annotated[
        timedelta | None, Duration("The time between starts. Give this or cron.", "1s")
    ] = None
    cron: Annotated[str | None, CronField()] = None
    timezone: Annotated[str, TimezoneField()] = DEFAULT_TIMEZONE
    enabled: Annotated[bool, fields.Boolean()] = True

    def next_after(self, due_at: datetime, now: datetime) -> datetime:
        """The first time after now. Missed times are not caught up one by one."""
        if self.every is None:
            return next_by_cron(str(self.cron), self.timezone, now)
        return due_at + self.every * ((now - due_at) // self.every + 1)

    def new_job(self, job_id: int, revision: int, person: str | None = None) -> NewJob:
        return NewJob(
            id=job_id,
            action=self.action,
            origin=Origin(schedule=self.name, person=person),
            revision=revision,
            require_approval=self.require_approval,
            approval_ttl=self.approval_ttl,
        )


class ScheduleSchema(JobRequestSchema, ModelSchema):
    model = Schedule

    @validates_schema
    def _has_one_timing(self, schedule: dict[str, Any], **_: Any) -> None:
        if (schedule["every"] is None) == (schedule["cron"] is None):
            raise ValidationError("Give either every or cron.", "every")
