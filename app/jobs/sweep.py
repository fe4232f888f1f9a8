"""The jobs sweep: expires approvals, sends reminders, and finds jobs whose worker has died."""

from functools import partial

from sqlalchemy import exists, or_, select, update

from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.states import UNSTARTED, JobState
from app.domain.messages.model import DeliveryState
from app.jobs.approval_readings import NEEDS_READING
from app.jobs.approvals import EXPIRY_REASON, release_approved
from app.jobs.conditions import Condition
from app.jobs.gate import Gate, lock_gate
from app.jobs.leasing import WORKER_GONE
from app.jobs.limit_alert import (
    page_about_limit,
    resolve_limit_alert_if_none_wait,
)
from app.jobs.plans import delete_unneeded_plans
from app.jobs.runs.advancing import advance_runs
from app.pipeline.cancelled_jobs import cancel_unstarted
from app.pipeline.job_transitions import end_jobs
from app.pipeline.new_jobs import send_notices
from app.store.approval_status import HAS_EXPIRED
from app.store.db import NOW, AnySelect
from app.store.outbox import finish
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.sweeps.run import SweepRun
from app.store.tables.jobs import JobRow, approvals, jobs
from app.store.tables.outbox import deliveries

_IS_PENDING = approvals.c.state == ApprovalState.PENDING
_IS_AWAITING_APPROVAL = jobs.c.state == JobState.AWAITING_APPROVAL


def sweep_jobs(sweep_run: SweepRun) -> None:
    for step in (_expire, _reconcile, _interrupt_abandoned_jobs):
        sweep_run.run(step)
    if over_limit := sweep_run.run(_check_unstarted):
        sweep_run.run(partial(page_about_limit, over_limit))
    else:
        sweep_run.run(resolve_limit_alert_if_none_wait)
    advance_runs(sweep_run)
    sweep_run.run(_remind)
    sweep_run.run(delete_unneeded_plans)
    sweep_run.run(_wake)


def _check_unstarted(work: UnitOfWork) -> list[JobRow]:
    """Update waiting jobs even while no worker is free. Returns those over the hourly limit."""
    is_unstarted = jobs.c.state.in_(UNSTARTED)
    if not work.execute(select(exists().where(is_unstarted))).scalar():
        return []
    lock_gate(work)
    gate, over_limit = Gate(work), list[JobRow]()
    ids = _ids(work, select(jobs.c.id).where(is_unstarted).order_by(jobs.c.id))
    loaded = gate.read_ahead(ids)
    # One may have been cancelled since its id was read.
    for job in (loaded[one] for one in ids if one in loaded and loaded[one].state in UNSTARTED):
        refusal = gate.check(job)
        if refusal and refusal.condition is Condition.HOURLY_LIMIT and job.state == JobState.QUEUED:
            over_limit.append(job)
    return over_limit


def _expire(work: UnitOfWork) -> None:
    expired = _ids(work, select(approvals.c.id).where(HAS_EXPIRED).with_for_update(key_share=True))
    if expired:
        cancel_unstarted(work, expired, EXPIRY_REASON, approval_state=ApprovalState.EXPIRED)


def _reconcile(work: UnitOfWork) -> None:
    """Repair any job whose state disagrees with its approval's."""
    gated = select(jobs.c.id).join(approvals).where(_IS_AWAITING_APPROVAL)
    is_approved = approvals.c.state == ApprovalState.APPROVED
    if approved := _ids(work, gated.where(is_approved)):
        release_approved(work, approved)
    if refused := _ids(work, gated.where(~is_approved, ~_IS_PENDING)):
        cancel_unstarted(work, refused, "its approval was not given")
    ended = select(jobs.c.id).join(approvals).where(_IS_PENDING, jobs.c.finished_at.is_not(None))
    if obsolete := _ids(work, ended):
        cancel_unstarted(work, obsolete, "its job has ended")
    # These jobs have no approval for anyone to give, and must not run without one.
    has_approval = exists().where(approvals.c.id == jobs.c.id)
    reason = "It needed an approval, but none was stored. Run it again."
    stranded = end_jobs(JobState.AWAITING_APPROVAL, JobState.INTERRUPTED, reason)
    work.execute(stranded.where(~has_approval))


def _remind(work: UnitOfWork) -> None:
    due = update(approvals).where(_IS_PENDING, approvals.c.remind_at <= NOW).values(remind_at=None)
    reminded = work.execute(due.returning(approvals.c.id)).scalars().all()
    send_notices(work, work.config(), reminded)
    is_wanted = exists().where(approvals.c.id == deliveries.c.job_id, _IS_PENDING)
    unsent = (deliveries.c.job_id.is_not(None), deliveries.c.finished_at.is_(None))
    is_idle = or_(deliveries.c.leased_until.is_(None), deliveries.c.leased_until <= NOW)
    finish(
        work,
        DeliveryState.DROPPED,
        "its approval is no longer pending",
        *unsent,
        is_idle,
        ~is_wanted,
    )


def _interrupt_abandoned_jobs(work: UnitOfWork) -> None:
    """They keep their keys, because their processes may still be running."""
    interrupted = end_jobs(JobState.RUNNING, JobState.INTERRUPTED, WORKER_GONE)
    work.execute(interrupted.where(jobs.c.leased_until <= NOW))


def _wake(work: UnitOfWork) -> None:
    """Redis may have lost the first wake-up, or a waiting job may now be able to start."""
    has_work = or_(
        exists().where(jobs.c.state == JobState.QUEUED),
        exists().where(jobs.c.holds_key, jobs.c.state != JobState.RUNNING),
    )
    if work.execute(select(has_work)).scalar():
        work.wake(WorkerTask.JOBS)
    if work.execute(select(exists().where(NEEDS_READING))).scalar():
        work.wake(WorkerTask.READINGS)


def _ids(work: UnitOfWork, query: AnySelect) -> list[int]:
    return list(work.execute(query).scalars())
