"""Listing, starting, rerunning and cancelling jobs."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, exists, func, select

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.errors import Conflict
from app.base.secret_fields import secrets_in
from app.domain.config.snapshot import Config
from app.domain.jobs.action import JobAction
from app.domain.jobs.code_sources import PROJECT, WORKSPACE
from app.domain.jobs.kinds.tofu import PLAN, Tofu
from app.domain.jobs.model import NewJob, Origin
from app.domain.jobs.states import UNFINISHED
from app.domain.runbooks.run import STORED_ACTIONS
from app.jobs.gate import Gate
from app.jobs.leasing import release_key
from app.jobs.rows import action_of, description_of, find_job, origin_of, run_id_of, starter_of
from app.jobs.runs.advancing import advance_run, lock_run
from app.pipeline.cancelled_jobs import ask_to_stop, cancel_unstarted
from app.pipeline.new_jobs import next_job_id, open_jobs
from app.resources.references import check_references
from app.resources.secret_sharing import check_secret_sharing
from app.store.job_output import end_of_output
from app.store.paging import Page, PageRequest, equal_to, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.stored_secrets import mark_given_to_job
from app.store.tables.alerts import alerts
from app.store.tables.jobs import JobRow, StoredJson, StoredRefusal, job_output, jobs

_HAS_ENDED = "This job has already ended."
_HAS_NOT_ENDED = "This job has not ended yet."
_NOT_RELEASABLE = "Only an interrupted job that still holds its key can be released."


class JobView(TypedDict):
    id: int
    kind: str
    action: StoredJson
    key: str
    plan_job_id: int | None
    rule: str | None
    schedule: str | None
    alert_id: int | None
    event_id: int | None
    recheck_of: int | None
    run_id: int | None
    step: str | None
    waiting_reason: str | None
    refusals: list[StoredRefusal]
    state: str
    stop_reason: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    worker: str | None
    holds_key: bool
    exit_code: int | None
    error: str | None
    commit: str | None
    result: StoredJson | None
    apply_job_id: int | None
    verification: str | None
    verified_at: datetime | None
    description: str
    retry_blocked_reason: str | None
    started_by: str
    approval_id: int | None
    actions: dict[str, Action]


class OutputView(TypedDict):
    text: str
    next_offset: int
    finished: bool


@transactional
def list_jobs(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> Page[JobView]:
    actor.require(Permission.VIEW)
    query = select(jobs).where(*(_filter_by(name, value) for name, value in filters.items()))
    return read_page(work, query, page, lambda job: present_job(actor, job))


@transactional
def get_job(work: UnitOfWork, actor: Actor, job_id: int) -> JobView:
    actor.require(Permission.VIEW)
    return present_job(actor, find_job(work, job_id))


@transactional
def read_output(work: UnitOfWork, actor: Actor, job_id: int, offset: int) -> OutputView:
    actor.require(Permission.VIEW)
    # The state is read first: if it has ended, the output read afterwards is complete.
    is_finished = find_job(work, job_id).state not in UNFINISHED
    end = job_output.c.position + func.length(job_output.c.text)
    query = select(job_output).where(job_output.c.job_id == job_id, end > offset)
    chunks = work.execute(query.order_by(job_output.c.position))
    text = "".join(chunk.text[max(offset - chunk.position, 0) :] for chunk in chunks)
    return {"text": text, "next_offset": offset + len(text), "finished": is_finished}


@transactional
def read_end_of_output(work: UnitOfWork, actor: Actor, job_id: int, length: int) -> str:
    """Its last `length` characters, after an ellipsis if there is more."""
    actor.require(Permission.VIEW)
    return end_of_output(work, job_id, length)


@transactional
def start_job(
    work: UnitOfWork,
    actor: Actor,
    action: JobAction,
    require_approval: bool,
    approval_ttl: timedelta,
) -> JobView:
    actor.require(Permission.EXECUTE)
    config = work.config()
    check_secret_sharing(work, config, action)
    mark_given_to_job(work, [use.reference for use in secrets_in(action)])
    job = NewJob(
        id=next_job_id(work),
        action=action,
        origin=Origin(person=actor.name),
        revision=config.revision,
        require_approval=require_approval,
        approval_ttl=approval_ttl,
    )
    return open_for_person(work, actor, config, job, "job.start")


@transactional
def rerun_job(work: UnitOfWork, actor: Actor, job_id: int) -> JobView:
    """A new job with the same action and event. Its rule or schedule must still allow it."""
    actor.require(Permission.EXECUTE)
    old, config = find_job(work, job_id), work.config()
    if obstacle := _why_no_rerun(old):
        raise Conflict(obstacle)
    origin = replace(origin_of(old), person=actor.name, cooldown_account=None, recheck_of=None)
    job = NewJob(
        id=next_job_id(work),
        action=action_of(old),
        origin=origin if _lock_open_alert(work, old) else replace(origin, alert_key=None),
        revision=config.revision,
        require_approval=old.is_gated or _requires_approval_now(config, old),
        approval_ttl=old.approval_ttl,
    )
    rerun = open_for_person(work, actor, config, job, "job.rerun")
    for refusal in Gate(work).refusals_by_id(job.id):
        if refusal.is_final:
            # This also rolls back the new job.
            raise Conflict(
                f"Job {job_id} cannot run again: {refusal.reason}."
                " If you still want its command, start it as a new job."
            )
    return rerun


@transactional
def cancel_job(work: UnitOfWork, actor: Actor, job_id: int) -> JobView:
    """A running job is asked to stop, and is cancelled once it has. A step takes its run along."""
    actor.require(Permission.RESPOND)
    if run_id := run_id_of(find_job(work, job_id)):
        lock_run(work, run_id)
    reason = f"cancelled by {actor.name}"
    cancelled = cancel_unstarted(work, [job_id], reason, by=actor.name)
    if not cancelled and not ask_to_stop(work, jobs.c.id == job_id, actor.name, reason):
        raise Conflict(_HAS_ENDED)
    if run_id:
        ask_to_stop(work, jobs.c.id == run_id, actor.name, reason)
        advance_run(work, run_id)
    audit.record(work, actor, "job.cancel", job_id)
    return present_job(actor, find_job(work, job_id))


@transactional
def release_job(work: UnitOfWork, actor: Actor, job_id: int) -> JobView:
    """A person confirms that an interrupted job's processes are dead."""
    actor.require(Permission.EXECUTE)
    find_job(work, job_id)
    if not release_key(work, job_id):
        raise Conflict(_NOT_RELEASABLE)
    audit.record(work, actor, "job.release", job_id)
    return present_job(actor, find_job(work, job_id))


def open_for_person(
    work: UnitOfWork, actor: Actor, config: Config, job: NewJob, audit_action: str
) -> JobView:
    check_references(config, job.action)
    open_jobs(work, config, [job], work.now())
    audit.record(work, actor, audit_action, job.id, action=STORED_ACTIONS.dump(job.action))
    return present_job(actor, find_job(work, job.id))


def present_job(actor: Actor, job: JobRow) -> JobView:
    has_ended = job.state not in UNFINISHED
    is_releasable = job.holds_key and has_ended
    stop_reason = None if has_ended else job.cancel_reason
    return {
        "id": job.id,
        "kind": job.kind,
        "action": job.action,
        "key": job.key,
        "plan_job_id": job.plan_job_id,
        "rule": job.rule,
        "schedule": job.schedule,
        "alert_id": job.alert_id,
        "event_id": job.event_id,
        "recheck_of": job.recheck_of,
        "run_id": job.run_id,
        "step": job.step,
        "waiting_reason": job.waiting_reason,
        "refusals": job.refusals,
        "state": job.state,
        "stop_reason": stop_reason,
        "created_at": job.created_at,
        "started_at": job.started_at,
        "finished_at": job.finished_at,
        "worker": job.worker,
        "holds_key": job.holds_key,
        "exit_code": job.exit_code,
        "error": job.error,
        "commit": job.commit,
        "result": job.result,
        "apply_job_id": job.apply_job_id,
        "verification": job.verification,
        "verified_at": job.verified_at,
        "description": description_of(job),
        "retry_blocked_reason": job.bar if job.rule and job.alert_key and not job.person else None,
        "started_by": starter_of(job),
        "approval_id": job.id if job.is_gated else None,
        "actions": {
            "cancel": actor.action(Permission.RESPOND, _HAS_ENDED if has_ended else None),
            "rerun": actor.action(Permission.EXECUTE, _why_no_rerun(job)),
            "release": actor.action(Permission.EXECUTE, None if is_releasable else _NOT_RELEASABLE),
        },
    }


def _why_no_rerun(job: JobRow) -> str | None:
    if job.run_id is not None:
        return f"This job is a step of run {job.run_id}. Run that again instead."
    return _HAS_NOT_ENDED if job.state in UNFINISHED else None


def _filter_by(name: str, value: Any) -> ColumnElement[bool]:
    """A job's key names its workspace or project, and has an index."""
    if name == WORKSPACE:
        return jobs.c.key == Tofu(kind=PLAN, workspace=value).key
    if name == PROJECT:
        return jobs.c.key.startswith(f"playbook:{value}/", autoescape=True)
    [condition] = equal_to(jobs, {name: value})
    return condition


def _requires_approval_now(config: Config, job: JobRow) -> bool:
    kind, name = ("rule", job.rule) if job.rule else ("schedule", job.schedule)
    if (kind, name) in config.unreadable:
        return True
    starter = config.items_of(kind).get(name or "")
    return starter is not None and bool(starter.require_approval)


def _lock_open_alert(work: UnitOfWork, job: JobRow) -> bool:
    """Whether the job's alert is still open. If so, it cannot end before the commit."""
    if job.alert_key is None:
        return False
    work.advisory_lock(job.alert_key)
    is_open = exists().where(alerts.c.id == job.alert_id, alerts.c.resolved_at.is_(None))
    return bool(work.execute(select(is_open)).scalar())
