"""Pausing the jobs of rules and schedules. Alerts still page."""

from datetime import datetime, timedelta
from typing import TypedDict

from sqlalchemy import delete, insert

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.jobs.gate import lock_gate, read_pause
from app.pipeline.cancelled_jobs import ask_to_stop
from app.store.runtime import UnitOfWork, WorkerTask, transactional
from app.store.tables.jobs import job_pause, jobs


class PauseView(TypedDict):
    paused: bool
    until: datetime | None
    paused_by: str | None
    reason: str | None
    actions: dict[str, Action]


class NewPauseView(PauseView):
    # The running jobs that were asked to stop.
    stopping: list[int]


@transactional
def get_pause(work: UnitOfWork, actor: Actor) -> PauseView:
    actor.require(Permission.VIEW)
    return _present(work, actor)


@transactional
def pause_jobs(
    work: UnitOfWork, actor: Actor, duration: timedelta, reason: str, cancel_running: bool
) -> NewPauseView:
    """Replaces the current pause, if any. Once this returns, no rule or schedule starts a job."""
    actor.require(Permission.RESPOND)
    lock_gate(work)
    until, reason = work.now() + duration, work.runtime.redactor().text(reason)
    work.execute(delete(job_pause))
    row = {"is_only_row": True, "until": until, "paused_by": actor.name, "reason": reason}
    work.execute(insert(job_pause).values(row))
    why = f"cancelled by {actor.name}, who paused all jobs" + (f" ({reason})" if reason else "")
    # A run that a person started through a rule has a cooldown account.
    is_guarded = jobs.c.person.is_(None) | jobs.c.cooldown_account.is_not(None)
    stopping = ask_to_stop(work, is_guarded, actor.name, why) if cancel_running else []
    details = {"until": until.isoformat(), "reason": reason, "stopping": stopping}
    audit.record(work, actor, "job.pause", "jobs", **details)
    return {**_present(work, actor), "stopping": stopping}


@transactional
def resume_jobs(work: UnitOfWork, actor: Actor) -> PauseView:
    actor.require(Permission.RESPOND)
    lock_gate(work)
    work.execute(delete(job_pause))
    work.wake(WorkerTask.JOBS)
    audit.record(work, actor, "job.resume", "jobs")
    return _present(work, actor)


def _present(work: UnitOfWork, actor: Actor) -> PauseView:
    pause, permitted = read_pause(work), actor.action(Permission.RESPOND)
    return {
        "paused": pause is not None,
        "until": pause.until if pause else None,
        "paused_by": pause.paused_by if pause else None,
        "reason": pause.reason if pause else None,
        "actions": {"pause": permitted, "resume": permitted},
    }
