"""Reading and deciding approvals."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, TypedDict

from sqlalchemy import and_, func, select, tuple_, update

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.errors import Conflict, NotFound
from app.domain.jobs.approval import ApprovalState, is_link_token, link_to
from app.domain.jobs.environment import HasEnvironment
from app.domain.jobs.states import UNSTARTED, JobState
from app.jobs.approval_readings import ask_for_reading, why_stale
from app.jobs.conditions import Condition, Refusal
from app.jobs.gate import Gate, JobAtGate
from app.jobs.plans import delete_unneeded_plans
from app.jobs.rows import (
    action_of,
    code_source_of,
    find_job,
    lacks_commit,
    lock_alert_of,
    starter_of,
)
from app.pipeline.cancelled_jobs import cancel_unstarted
from app.pipeline.job_transitions import move_jobs
from app.store.approval_status import APPROVAL_STATE
from app.store.db import NOW, Transaction
from app.store.paging import Page, PageRequest, read_page_together
from app.store.runtime import Runtime, UnitOfWork, WorkerTask, transactional
from app.store.tables.alerts import alerts
from app.store.tables.jobs import ApprovalRow, JobRow, StoredJson, approvals, jobs

EXPIRY_REASON = "its approval expired"
# After an approval, the job has at least this share of `approval_ttl` to start.
LEAST_SHARE_TO_START = 0.1

_IS_WAITING = and_(approvals.c.state == ApprovalState.PENDING, approvals.c.expires_at > NOW)
_APPROVALS = select(*(c for c in approvals.c if c.name != "state"), APPROVAL_STATE.label("state"))

# Whoever holds a link may decide its one approval, and nothing else.
LINK_HOLDER = Actor("(approval link)", "responder")


class ApprovalFields(TypedDict):
    id: int
    state: str
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    reason: str | None


class ApprovalView(ApprovalFields):
    job_id: int
    job_state: str
    rule: str | None
    started_by: str
    will_run: str
    folder: str
    commit: str | None
    env: dict[str, str]
    waiting_reason: str | None
    action: StoredJson
    alert_id: int | None
    event_id: int | None
    # The event that started the job, with the `state` of its alert.
    alert: StoredJson | None
    # The result of the plan, with a summary in words.
    plan: StoredJson | None
    seconds_left: int
    actions: dict[str, Action]


class LinkView(TypedDict):
    url: str


@transactional
def list_approvals(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> Page[ApprovalView]:
    actor.require(Permission.VIEW)
    query = _APPROVALS.where(filters["state"] == APPROVAL_STATE) if filters else _APPROVALS
    return read_page_together(work, query, page, partial(_present_all, work, actor))


@transactional
def list_waiting(work: UnitOfWork, actor: Actor, page: PageRequest) -> Page[ApprovalView]:
    """The one closest to its expiry comes first."""
    actor.require(Permission.VIEW)
    order = approvals.c["expires_at", "id"]
    query = _APPROVALS.where(_IS_WAITING).order_by(*order).limit(page.limit + 1)
    last_seen = select(*order).where(approvals.c.id == page.cursor)
    if position := work.execute(last_seen).first():
        query = query.where(tuple_(*order) > tuple(position))
    rows = work.execute(query).all()
    shown = rows[: page.limit]
    return {
        "items": _present_all(work, actor, shown),
        "next_cursor": str(shown[-1].id) if len(rows) > len(shown) else None,
        "total": work.execute(select(func.count()).where(_IS_WAITING)).scalar_one(),
    }


@transactional
def list_closed(work: UnitOfWork, actor: Actor, page: PageRequest) -> Page[ApprovalView]:
    actor.require(Permission.VIEW)
    closed = _APPROVALS.where(~_IS_WAITING)
    return read_page_together(work, closed, page, partial(_present_all, work, actor))


@transactional
def get_approval(work: UnitOfWork, actor: Actor, approval_id: int) -> ApprovalView:
    actor.require(Permission.VIEW)
    return _present(work, actor, _find(work, approval_id))


@transactional
def get_link(work: UnitOfWork, actor: Actor, approval_id: int) -> LinkView:
    actor.require(Permission.APPROVE)
    approval, runtime = _find(work, approval_id), work.runtime
    return {
        "url": link_to(runtime.settings.public_url, runtime.keyring, approval.id, approval.salt)
    }


@transactional
def link_holder(work: UnitOfWork, approval_id: int, token: str) -> Actor:
    salt = work.execute(select(approvals.c.salt).where(approvals.c.id == approval_id)).scalar()
    if not is_link_token(token, work.runtime.keyring, approval_id, salt or "") or salt is None:
        raise NotFound("This link is not valid. Copy the whole link from the message.")
    return LINK_HOLDER


def approve(
    runtime: Runtime, /, actor: Actor, approval_id: int, **about_decider: str
) -> ApprovalView:
    """If this is refused, the approval stays open and can still be rejected."""
    actor.require(Permission.APPROVE)
    ask_for_reading(runtime, approval_id)

    def grant(work: UnitOfWork) -> ApprovalView:
        approval = _lock_pending(work, approval_id)
        job = find_job(work, approval_id)
        obstacle = _obstacle_among(Gate(work).refusals_by_id(job.id)) or why_stale(
            work, approval, job
        )
        if obstacle is not None:
            raise Conflict(obstacle)
        if lacks_commit(work, job):
            raise Conflict(
                "Tocsin does not know yet which commit this job would run. Check the job's output"
                " for an error from git, and that a job worker is running. Then approve again."
            )
        decided = {"state": ApprovalState.APPROVED, "decided_at": NOW, "decided_by": actor.name}
        # An approval at the last moment must still leave its job time to start.
        expires_at = max(approval.expires_at, work.now() + job.approval_ttl * LEAST_SHARE_TO_START)
        its_own = update(approvals).where(approvals.c.id == approval_id)
        work.execute(its_own.values(**decided, expires_at=expires_at))
        release_approved(work, [approval_id])
        audit.record(work, actor, "approval.approve", approval_id, **about_decider)
        return _present(work, actor, _find(work, approval_id))

    return runtime.run(grant)


@transactional
def reject(
    work: UnitOfWork, /, actor: Actor, approval_id: int, **about_decider: str
) -> ApprovalView:
    actor.require(Permission.APPROVE)
    _lock_pending(work, approval_id)
    reason = f"rejected by {actor.name}"
    cancel_unstarted(
        work, [approval_id], reason, approval_state=ApprovalState.REJECTED, by=actor.name
    )
    delete_unneeded_plans(work)
    audit.record(work, actor, "approval.reject", approval_id, **about_decider)
    return _present(work, actor, _find(work, approval_id))


def release_approved(work: UnitOfWork, job_ids: list[int]) -> None:
    released = move_jobs(JobState.AWAITING_APPROVAL, to=JobState.QUEUED)
    if work.execute(released.where(jobs.c.id.in_(job_ids))).rowcount:
        work.wake(WorkerTask.JOBS)


def approval_fields(approval: ApprovalRow) -> ApprovalFields:
    return {
        "id": approval.id,
        "state": approval.state,
        "created_at": approval.created_at,
        "expires_at": approval.expires_at,
        "decided_at": approval.decided_at,
        "decided_by": approval.decided_by,
        "reason": approval.reason,
    }


def _find(tx: Transaction, approval_id: int) -> ApprovalRow:
    row = tx.execute(_APPROVALS.where(approvals.c.id == approval_id)).first()
    if row is None:
        raise NotFound(f"There is no approval {approval_id}.")
    return row


def _lock_pending(tx: Transaction, approval_id: int) -> ApprovalRow:
    # A decision about its alert may have read it as pending, and be about to replace it.
    lock_alert_of(tx, approval_id)
    locked = select(approvals.c.id).where(approvals.c.id == approval_id)
    tx.execute(locked.with_for_update(key_share=True))
    approval = _find(tx, approval_id)
    if approval.state != ApprovalState.PENDING:
        raise Conflict(_why_closed(approval))
    return approval


def _why_closed(approval: ApprovalRow) -> str:
    match approval.state:
        case ApprovalState.EXPIRED:
            return "This approval expired, so nothing ran. Run the job again if you still need it."
        case ApprovalState.WITHDRAWN:
            return f"This approval was withdrawn, so nothing ran: {approval.reason}."
        case _:
            return f"This was already {approval.state} by {approval.decided_by}."


def _obstacle_among(refusals: list[Refusal]) -> str | None:
    """Why the job cannot be approved now. Other refusals only delay its start."""
    for refusal in refusals:
        if refusal.is_final:
            return f"This job can no longer start: {refusal.reason}."
        if refusal.condition in (Condition.SILENCE, Condition.INHIBITION):
            return f"{refusal.reason[0].upper()}{refusal.reason[1:]}. Approve it once that ends."
    return None


def _present(work: UnitOfWork, actor: Actor, approval: ApprovalRow) -> ApprovalView:
    if views := _present_all(work, actor, [approval]):
        return views[0]
    raise NotFound(f"There is no approval {approval.id}.")


def _present_all(work: UnitOfWork, actor: Actor, rows: Sequence[ApprovalRow]) -> list[ApprovalView]:
    if not rows:
        return []
    gate = Gate(work)
    their_jobs = gate.read_ahead([row.id for row in rows])
    alert_ids = [job.alert_id for job in their_jobs.values() if job.alert_id is not None]
    states = select(alerts.c.id, alerts.c.state).where(alerts.c.id.in_(alert_ids))
    alert_states = {alert.id: alert.state for alert in work.execute(states)}
    # Retention may have deleted a job, with its approval, since the approval was read.
    return [
        _view_of(work, actor, gate, row, job, alert_states.get(job.alert_id))
        for row in rows
        if (job := their_jobs.get(row.id))
    ]


def _view_of(
    work: UnitOfWork,
    actor: Actor,
    gate: Gate,
    approval: ApprovalRow,
    job: JobAtGate,
    alert_state: str | None,
) -> ApprovalView:
    why_closed = None if approval.state == ApprovalState.PENDING else _why_closed(approval)
    refusals = gate.refusals_of(job) if job.state in UNSTARTED else []
    obstacle = why_closed or _obstacle_among(refusals) or why_stale(work, approval, job)
    delays = (one.reason for one in refusals if one.condition is not Condition.APPROVAL)
    action, source = action_of(job), code_source_of(work, job)
    plan_job = None if job.plan_job_id is None else find_job(work, job.plan_job_id)
    return {
        **approval_fields(approval),
        "commit": (plan_job or job).commit,
        "job_id": job.id,
        "job_state": job.state,
        "rule": job.rule,
        "started_by": starter_of(job),
        "will_run": action.describe(),
        "folder": source.describe() if source else action.describe_folder(),
        "env": _variables_of([source, action] if source else [action]),
        "waiting_reason": next(delays, None),
        "action": job.action,
        "alert_id": job.alert_id,
        "event_id": job.event_id,
        "alert": {**job.event, "state": alert_state} if job.event else None,
        "plan": None if plan_job is None else _plan_view(plan_job),
        "seconds_left": 0 if why_closed else int((approval.expires_at - gate.now).total_seconds()),
        "actions": {
            "approve": actor.action(Permission.APPROVE, obstacle),
            "reject": actor.action(Permission.APPROVE, why_closed),
        },
    }


def _variables_of(owners: list[HasEnvironment]) -> dict[str, str]:
    """A secret is shown by its name, never by its value."""
    variables: dict[str, str] = {}
    for owner in owners:
        variables |= owner.env
        variables |= {name: f"(the secret {ref})" for name, ref in owner.secret_env.items()}
    return variables


def _plan_view(plan: JobRow) -> StoredJson:
    assert plan.result is not None
    action = action_of(plan)
    warning, changes = action.warning_about(plan.result), action.describe_plan(plan.result)
    return {
        "summary": f"{warning} {changes}" if warning else changes,
        "warning": warning,
        "changes": changes,
        "job_id": plan.id,
        "commit": plan.commit,
        **plan.result,
    }
