"""Reading and deciding approvals."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlalchemy import and_, case, select, update

from app.access import audit
from app.access.roles import Actor, Permission
from app.base.errors import Conflict, NotFound
from app.domain.jobs.approval import ApprovalState, is_link_token, link_to
from app.domain.jobs.environment import HasEnvironment
from app.domain.jobs.states import UNSTARTED, JobState
from app.jobs.conditions import Condition, Refusal
from app.jobs.gate import Gate
from app.jobs.plans import forget_spent_plans
from app.jobs.rows import action_of, find_job, lacks_commit, place_of, starter_of
from app.jobs.staleness import ask_for_reading, why_stale
from app.pipeline.cancelled_jobs import cancel_unstarted
from app.pipeline.job_transitions import move_jobs
from app.store.db import NOW, AnyRow, Transaction
from app.store.paging import PageRequest, View, read_page
from app.store.runtime import Runtime, UnitOfWork, WorkerTask, transactional
from app.store.tables.alerts import alerts
from app.store.tables.approvals import approvals
from app.store.tables.jobs import jobs

EXPIRY_REASON = "its approval expired"
LEAST_SHARE_TO_START = 0.1

HAS_LAPSED = and_(approvals.c.state == ApprovalState.PENDING, approvals.c.expires_at <= NOW)
# It has expired when its time is up, whether or not a sweep has noticed.
_STATE = case((HAS_LAPSED, ApprovalState.EXPIRED.value), else_=approvals.c.state)
_APPROVALS = select(*(c for c in approvals.c if c.name != "state"), _STATE.label("state"))

# Whoever holds a link may decide its one approval, and nothing else.
LINK_HOLDER = Actor("(approval link)", "responder")


@transactional
def list_approvals(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> View:
    actor.require(Permission.VIEW)
    query = _APPROVALS.where(filters["state"] == _STATE) if filters else _APPROVALS
    return read_page(work, query, page, partial(_present, work, actor))


@transactional
def get_approval(work: UnitOfWork, actor: Actor, approval_id: int) -> View:
    actor.require(Permission.VIEW)
    return _present(work, actor, _find(work, approval_id))


@transactional
def get_link(work: UnitOfWork, actor: Actor, approval_id: int) -> View:
    actor.require(Permission.APPROVE)
    approval, runtime = _find(work, approval_id), work.runtime
    return {
        "url": link_to(runtime.settings.public_url, runtime.keyring, approval.id, approval.salt)
    }


@transactional
def link_holder(work: UnitOfWork, approval_id: int, token: str) -> Actor:
    salt = work.execute(select(approvals.c.salt).where(approvals.c.id == approval_id)).scalar()
    if not is_link_token(token, work.runtime.keyring, approval_id, salt or "") or salt is None:
        raise NotFound("This link is not valid. Copy the whole of it from the message.")
    return LINK_HOLDER


def approve(runtime: Runtime, /, actor: Actor, approval_id: int, **about_decider: str) -> View:
    """A refusal does not spend the approval, so it can still be rejected."""
    actor.require(Permission.APPROVE)
    ask_for_reading(runtime, approval_id)

    def grant(work: UnitOfWork) -> View:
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
        # One that is given at the last moment still leaves its job time to start.
        expires_at = max(approval.expires_at, work.now() + job.approval_ttl * LEAST_SHARE_TO_START)
        its_own = update(approvals).where(approvals.c.id == approval_id)
        work.execute(its_own.values(**decided, expires_at=expires_at))
        release_approved(work, [approval_id])
        audit.record(work, actor, "approval.approve", approval_id, **about_decider)
        return _present(work, actor, _find(work, approval_id))

    return runtime.run(grant)


@transactional
def reject(work: UnitOfWork, /, actor: Actor, approval_id: int, **about_decider: str) -> View:
    actor.require(Permission.APPROVE)
    _lock_pending(work, approval_id)
    reason = f"rejected by {actor.name}"
    cancel_unstarted(
        work, [approval_id], reason, approval_state=ApprovalState.REJECTED, by=actor.name
    )
    forget_spent_plans(work)
    audit.record(work, actor, "approval.reject", approval_id, **about_decider)
    return _present(work, actor, _find(work, approval_id))


def release_approved(work: UnitOfWork, job_ids: list[int]) -> None:
    released = move_jobs(JobState.AWAITING_APPROVAL, to=JobState.QUEUED)
    if work.execute(released.where(jobs.c.id.in_(job_ids))).rowcount:
        work.wake(WorkerTask.JOBS)


def _find(tx: Transaction, approval_id: int) -> AnyRow:
    row = tx.execute(_APPROVALS.where(approvals.c.id == approval_id)).first()
    if row is None:
        raise NotFound(f"There is no approval {approval_id}.")
    return row


def _lock_pending(tx: Transaction, approval_id: int) -> AnyRow:
    locked = select(approvals.c.id).where(approvals.c.id == approval_id)
    tx.execute(locked.with_for_update(key_share=True))
    approval = _find(tx, approval_id)
    if approval.state != ApprovalState.PENDING:
        raise Conflict(_settled(approval))
    return approval


def _settled(approval: AnyRow) -> str:
    match approval.state:
        case ApprovalState.EXPIRED:
            return "This approval expired, so nothing ran. Run the job again if it is still wanted."
        case ApprovalState.WITHDRAWN:
            return f"This approval was withdrawn, so nothing ran: {approval.reason}."
        case _:
            return f"This was already {approval.state} by {approval.decided_by}."


def _obstacle_among(refusals: list[Refusal]) -> str | None:
    """Any other refusal only delays an approved job."""
    for refusal in refusals:
        if refusal.is_final:
            return f"This job can no longer start: {refusal.reason}."
        if refusal.condition in (Condition.SILENCE, Condition.INHIBITION):
            return f"{refusal.reason[0].upper()}{refusal.reason[1:]}. Approve it once that ends."
    return None


def _present(work: UnitOfWork, actor: Actor, approval: AnyRow) -> View:
    job, now = find_job(work, approval.id), work.now()
    settled = None if approval.state == ApprovalState.PENDING else _settled(approval)
    refusals = Gate(work).refusals_by_id(job.id) if job.state in UNSTARTED else []
    obstacle = settled or _obstacle_among(refusals) or why_stale(work, approval, job)
    delays = (one.reason for one in refusals if one.condition is not Condition.APPROVAL)
    alert_state = work.execute(select(alerts.c.state).where(alerts.c.id == job.alert_id)).scalar()
    plan_job = None if job.plan_job_id is None else find_job(work, job.plan_job_id)
    return {
        **approval._asdict(),
        "commit": (plan_job or job).commit,
        "job_id": job.id,
        "job_state": job.state,
        "rule": job.rule,
        "started_by": starter_of(job),
        "will_run": action_of(job).describe(),
        **_surroundings(work, job),
        "waiting_reason": next(delays, None),
        "action": job.action,
        "alert_id": job.alert_id,
        "event_id": job.event_id,
        "alert": job.event and {**job.event, "state": alert_state},
        "plan": None if plan_job is None else _plan_view(plan_job),
        "seconds_left": 0 if settled else int((approval.expires_at - now).total_seconds()),
        "actions": {
            "approve": actor.action(Permission.APPROVE, obstacle),
            "reject": actor.action(Permission.APPROVE, settled),
        },
    }


def _surroundings(work: UnitOfWork, job: AnyRow) -> View:
    """Where it runs, and its variables: both can change what a command does."""
    action, place = action_of(job), place_of(work, job)
    owners: list[HasEnvironment] = [action] if place is None else [place, action]
    variables: dict[str, str] = {}
    for owner in owners:
        variables |= owner.env
        variables |= {name: f"(the secret {ref})" for name, ref in owner.secret_env.items()}
    return {"folder": place.describe() if place else action.describe_folder(), "env": variables}


def _plan_view(plan: AnyRow) -> View:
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
