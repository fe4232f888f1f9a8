"""Configuring schedules, and starting their jobs when due or by hand."""

from datetime import datetime
from typing import TypedDict

from sqlalchemy import delete, exists, select, update
from sqlalchemy.dialects.postgresql import insert

from app.access.roles import Action, Actor, Permission
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.jobs.schedule import Schedule
from app.domain.jobs.states import UNFINISHED
from app.jobs.conditions import schedule_objection
from app.jobs.rows import action_of
from app.jobs.service import JobView, open_for_person
from app.pipeline.cancelled_jobs import cancel_unstarted_of
from app.pipeline.new_jobs import next_job_id, open_jobs
from app.resources.service import Resource
from app.store.db import NOW
from app.store.runtime import Runtime, UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.jobs import JobRow, jobs, schedule_times


class ScheduleDetails(TypedDict):
    next_run_at: datetime | None


class Schedules(Resource[Schedule]):
    kind = kinds.SCHEDULE
    permission = Permission.EXECUTE

    def run_now(self, runtime: Runtime, actor: Actor, name: str) -> JobView:
        actor.require(Permission.EXECUTE)

        def start(work: UnitOfWork) -> JobView:
            config = work.config()
            job = self.find(config, name).new_job(next_job_id(work), config.revision, actor.name)
            return open_for_person(work, actor, config, job, "job.start")

        return runtime.run(start)

    def saved(self, work: UnitOfWork, item: Schedule) -> None:
        def objection(job: JobRow) -> str | None:
            return schedule_objection(
                item, action_of(job), is_gated=job.is_gated, is_automatic=job.person is None
            )

        cancel_unstarted_of(work, "schedule", item.name, objection)
        if not item.enabled:
            _stop(work, item.name)
            return
        now = work.now()
        times = {
            "due_at": item.next_after(now, now),
            "timed_since": now,
            "timing": f"{item.every} {item.cron} {item.timezone}",
        }
        # An edit that does not change the timing must not delay the next run.
        has_changed = schedule_times.c.timing != times["timing"]
        statement = insert(schedule_times).values(name=item.name, **times)
        work.execute(
            statement.on_conflict_do_update(index_elements=["name"], set_=times, where=has_changed)
        )

    def removing(self, work: UnitOfWork, config: Config, item: Schedule) -> None:
        _stop(work, item.name)
        cancel_unstarted_of(work, "schedule", item.name, lambda _: "its schedule was deleted")

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Schedule
    ) -> ScheduleDetails:
        due_at = select(schedule_times.c.due_at).where(schedule_times.c.name == item.name)
        return {"next_run_at": work.execute(due_at).scalar()}

    def actions(self, actor: Actor, item: Schedule) -> dict[str, Action]:
        return {**super().actions(actor, item), "run": actor.action(Permission.EXECUTE)}


def _stop(work: UnitOfWork, name: str) -> None:
    work.execute(delete(schedule_times).where(schedule_times.c.name == name))


schedules = Schedules()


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
