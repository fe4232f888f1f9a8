"""Monitors of jobs and schedules."""

from datetime import datetime, timedelta
from itertools import takewhile
from typing import Protocol

from sqlalchemy import exists, func, select

from app.domain.jobs.schedule import Schedule
from app.domain.jobs.states import FAILURES, UNFINISHED, JobState
from app.domain.watches.monitor import Monitor, Observation, Reading
from app.jobs.conditions import Condition
from app.jobs.gate import JOBS_AT_GATE, Gate
from app.jobs.rows import action_of
from app.store.tables.jobs import jobs, schedule_times
from app.watch.monitors.facts import DatabaseFacts, in_words

RECENT = timedelta(hours=24)
MOST_COUNTED = 100


class _ScheduleRow(Protocol):
    due_at: datetime
    timed_since: datetime
    succeeded_at: datetime | None
    is_busy: bool


def failing_jobs(facts: DatabaseFacts) -> Reading:
    has_failed = jobs.c.state.in_(FAILURES)
    keys = select(jobs.c.key).where(has_failed, jobs.c.finished_at > facts.now - RECENT).distinct()
    observations = []
    for key in facts.work.execute(keys).scalars().all():
        ran = select(jobs.c.state, jobs.c.action, jobs.c.error).where(
            jobs.c.key == key, has_failed | (jobs.c.state == JobState.SUCCEEDED)
        )
        newest_first = facts.work.execute(ran.order_by(jobs.c.id.desc()).limit(MOST_COUNTED))
        if streak := list(takewhile(lambda job: job.state in FAILURES, newest_first.all())):
            what = action_of(streak[0]).describe()
            summary = f"The job `{what}` failed {len(streak)} times in a row: {streak[0].error}"
            observations.append(Observation(key, len(streak), summary))
    return Reading(observations)


def waiting_jobs(facts: DatabaseFacts) -> Reading:
    gate = Gate(facts.work)
    queued = facts.work.execute(JOBS_AT_GATE.where(jobs.c.state == JobState.QUEUED)).all()
    # A job that waits for a pause, a silence or a guardrail is no problem.
    waiting = [
        (job.approval_decided_at or job.created_at, job.id)
        for job in queued
        if all(refusal.condition is Condition.KEY for refusal in gate.refusals_of(job))
    ]
    if not waiting:
        return Reading()
    queued_at, job_id = min(waiting)
    wait = facts.seconds_since(queued_at)
    summary = f"{len(waiting)} jobs are queued. Job {job_id} has waited {in_words(wait)}."
    return Reading([Observation("jobs", wait, summary)])


def stalled_schedules(facts: DatabaseFacts) -> Reading:
    its_jobs = jobs.c.schedule == schedule_times.c.name
    succeeded = select(func.max(jobs.c.finished_at)).where(
        its_jobs, jobs.c.state == JobState.SUCCEEDED
    )
    query = select(
        schedule_times,
        succeeded.scalar_subquery().label("succeeded_at"),
        exists().where(its_jobs, jobs.c.state.in_(UNFINISHED)).label("is_busy"),
    )
    observations = []
    for row in facts.work.execute(query).all():
        if schedule := facts.config.schedules.get(row.name):
            missed = _missed_runs(facts, schedule, row)
            summary = f"Schedule {row.name} has not succeeded in its last {missed} runs."
            observations.append(Observation(row.name, missed, summary))
    return Reading(observations)


def _missed_runs(facts: DatabaseFacts, schedule: Schedule, row: _ScheduleRow) -> int:
    """Counts scheduled times, so that runs which never started count too."""
    due_at, missed = max(row.timed_since, row.succeeded_at or row.timed_since), 0
    while (
        missed < MOST_COUNTED and (due_at := schedule.next_after(row.due_at, due_at)) <= facts.now
    ):
        missed += 1
    return max(missed - row.is_busy, 0)


MONITORS = [
    Monitor(
        "job-keeps-failing",
        "The latest runs of one job all failed, the last of them within 24 hours.",
        failing_jobs,
        "runs",
        threshold=3,
    ),
    Monitor(
        "jobs-waiting",
        "A queued job has not started.",
        waiting_jobs,
        "seconds",
        threshold=900,
        duration=timedelta(minutes=1),
    ),
    Monitor(
        "schedule-stalled",
        "A schedule has not succeeded in its latest runs.",
        stalled_schedules,
        "runs",
        threshold=2,
        duration=timedelta(minutes=1),
    ),
]
