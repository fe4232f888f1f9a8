"""Starts the jobs of schedules that are due."""

from sqlalchemy import exists, select, update

from app.domain.jobs.states import UNFINISHED
from app.pipeline.new_jobs import next_job_id, open_jobs
from app.store.db import NOW
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.jobs import jobs
from app.store.tables.schedules import schedule_times


def start_due_schedules(sweep_run: SweepRun) -> None:
    sweep_run.each(select(schedule_times.c.name).where(schedule_times.c.due_at <= NOW), _start)


def _start(work: UnitOfWork, name: str) -> None:
    this_one = schedule_times.c.name == name
    locked = select(schedule_times.c.due_at).where(this_one).with_for_update(key_share=True)
    due_at = work.execute(locked).scalar()
    config, now = work.config(), work.now()
    # A schedule that cannot be read stays due, and runs once it is fixed.
    schedule = config.schedules.get(name)
    if schedule is None or due_at is None or now < due_at:
        return
    work.execute(
        update(schedule_times).where(this_one).values(due_at=schedule.next_after(due_at, now))
    )
    # Runs must not pile up behind one that is slow, or is waiting for a person.
    is_busy = exists().where(jobs.c.schedule == name, jobs.c.state.in_(UNFINISHED))
    if not work.execute(select(is_busy)).scalar():
        open_jobs(work, config, [schedule.new_job(next_job_id(work), config.revision)], now)
