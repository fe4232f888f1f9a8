"""Turns a dry run's result into a drift event, and repeats the dry run after a fix."""

from pathlib import Path

from sqlalchemy import select

from app.access.roles import SYSTEM
from app.alerts.service import input_about
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, RESOLVED, Cause, Event
from app.domain.events.severity import WARNING
from app.domain.jobs.action import JobAction
from app.domain.jobs.code_sources import PROJECT, WORKSPACE
from app.domain.jobs.kinds.playbook import Playbook
from app.domain.jobs.model import NewJob, Origin
from app.domain.sources.model import DRIFT_SOURCE
from app.jobs.rows import action_of, labels_of
from app.pipeline.feeding import feed
from app.pipeline.new_jobs import next_job_id, open_jobs
from app.store.alert_queries import WHOLE_ALERTS, each_firing
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.jobs import JobRow, jobs


def drift_found_by(job: JobRow) -> Event | None:
    """A firing event, a resolve for a clean run, or None if the job says nothing about drift."""
    has_applied = job.plan_job_id is not None
    if has_applied or job.result is None:
        return None
    drift = action_of(job).drift_in(job.result, job.schedule)
    if drift is None:
        return None
    has_drifted: bool = job.result["has_changes"]
    if has_drifted and job.recheck_of is not None:
        # The alert is open already. Raising it again would restart the fix that just failed.
        return None
    return Event(
        source=DRIFT_SOURCE,
        kind="drift",
        name=drift.alert_name,
        status=FIRING if has_drifted else RESOLVED,
        severity=WARNING,
        host=drift.subject,
        fingerprint=f"{drift.alert_name} {drift.subject}",
        summary=drift.summary if has_drifted else f"{drift.subject} is clean.",
        labels={**labels_of(job), **drift.labels},
        annotations=drift.annotations,
    )


def clears(clean: Event, drifted: Event) -> bool:
    """Whether the clean run covered the hosts on which the drift was found."""
    return clean.labels.get("limit") in (None, "all", drifted.labels.get("limit"))


def why_unwatched(config: Config, drift: Event) -> str | None:
    """Why no later run could ever resolve this drift, if that is so."""
    for kind in (WORKSPACE, PROJECT):
        if (name := drift.labels.get(kind)) and name not in config.stored_of(kind):
            return f"Its {kind} {name} was deleted."
    # Only Ansible's drift belongs to its schedule. Any plan resolves a workspace's.
    name, playbook = drift.labels.get("schedule"), drift.labels.get("playbook")
    if name is None or playbook is None:
        return None
    if name not in config.stored_of("schedule"):
        return f"Its schedule {name} was deleted."
    schedule = config.schedules.get(name)
    if schedule is None or _checks(schedule.action, playbook):
        return None
    return f"Its schedule {name} no longer checks {playbook}."


def _checks(action: JobAction, playbook: str) -> bool:
    return isinstance(action, Playbook) and action.check and Path(action.playbook).name == playbook


def close_unwatched_drift(sweep_run: SweepRun) -> None:
    """It is closed and not resolved, because no run has shown that the drift is gone."""
    if not (reasons := sweep_run.run(_unwatched)):
        return
    feed(
        sweep_run,
        WHOLE_ALERTS.where(alerts.c.id.in_(reasons)),
        lambda alert: input_about(alert, Cause.CLOSED, SYSTEM.name, reasons[alert.id]),
    )


def _unwatched(work: UnitOfWork) -> dict[int, str]:
    config = work.config()
    return {
        alert_id: reason
        for alert_id, drift in each_firing(work, alerts.c.source == DRIFT_SOURCE)
        if (reason := why_unwatched(config, drift))
    }


def recheck_drift(work: UnitOfWork, fix: JobRow) -> None:
    """After a successful fix, check its own drift alert again, and any with the fix's key."""
    action = action_of(fix)
    is_for_drift = fix.event is not None and fix.event["source"] == DRIFT_SOURCE
    if action.is_dry_run or not (is_for_drift or action.code_source):
        return
    for alert_id, drift in list(each_firing(work, alerts.c.source == DRIFT_SOURCE)):
        dry_run = work.execute(select(jobs).where(jobs.c.id == int(drift.labels["job_id"]))).first()
        if dry_run is not None and (alert_id == fix.alert_id or dry_run.key == fix.key):
            _open_recheck(work, fix, dry_run, alert_id)


def _open_recheck(work: UnitOfWork, fix: JobRow, dry_run: JobRow, alert_id: int) -> None:
    config, action = work.config(), action_of(dry_run)
    if action.code_source is None or action.code_source[1] not in config.items_of(
        action.code_source[0]
    ):
        return
    origin = Origin(
        recheck_of=fix.id,
        person=fix.person,
        # The schedule is part of the drift's subject.
        schedule=dry_run.schedule,
        alert_id=alert_id,
        event_id=fix.event_id if alert_id == fix.alert_id else alert_id,
    )
    recheck = NewJob(
        id=next_job_id(work),
        action=action,
        origin=origin,
        revision=config.revision,
        require_approval=dry_run.is_gated,
        approval_ttl=dry_run.approval_ttl,
    )
    open_jobs(work, config, [recheck], work.now())
