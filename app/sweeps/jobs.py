"""Keeps jobs and approvals moving: deadlines, reminders, dead workers and stranded states."""

from sqlalchemy import exists, or_, select, update

from app.approvals.model import ApprovalState
from app.approvals.service import EXPIRY_REASON, HAS_LAPSED, release_approved
from app.approvals.tables import approvals
from app.db import NOW, AnySelect
from app.jobs.cancelling import cancel_unstarted
from app.jobs.leasing import WORKER_GONE, ended_as
from app.jobs.opening import send_notices
from app.jobs.plans import forget_spent_plans
from app.jobs.states import JobState
from app.jobs.tables import jobs
from app.outbox.model import DeliveryState
from app.outbox.service import finish
from app.outbox.tables import deliveries
from app.runtime import Wake, Work
from app.sweeps.fence import Pass

_IS_PENDING = approvals.c.state == ApprovalState.PENDING
_IS_GATED = jobs.c.state == JobState.AWAITING_APPROVAL


def tend_jobs(this_pass: Pass) -> None:
    for step in (_expire, _reconcile, _remind, _interrupt_the_abandoned, forget_spent_plans, _wake):
        this_pass.run(step)


def _expire(work: Work) -> None:
    lapsed = _ids(work, select(approvals.c.id).where(HAS_LAPSED).with_for_update(key_share=True))
    if lapsed:
        cancel_unstarted(work, lapsed, EXPIRY_REASON, approval_state=ApprovalState.EXPIRED)


def _reconcile(work: Work) -> None:
    """Bring each job to what its approval says. A pending one is the gate working."""
    gated = select(jobs.c.id).join(approvals).where(_IS_GATED)
    is_approved = approvals.c.state == ApprovalState.APPROVED
    if approved := _ids(work, gated.where(is_approved)):
        release_approved(work, approved)
    if refused := _ids(work, gated.where(~is_approved, ~_IS_PENDING)):
        cancel_unstarted(work, refused, "its approval was not given")
    ended = select(jobs.c.id).join(approvals).where(_IS_PENDING, jobs.c.finished_at.is_not(None))
    if pointless := _ids(work, ended):
        cancel_unstarted(work, pointless, "its job has ended")
    # No one can decide these, and they must never run undecided.
    has_approval = exists().where(approvals.c.id == jobs.c.id)
    stranded = ended_as(JobState.INTERRUPTED, "It had no approval that anyone could decide.")
    work.execute(update(jobs).where(_IS_GATED, ~has_approval).values(stranded))


def _remind(work: Work) -> None:
    due = update(approvals).where(_IS_PENDING, approvals.c.remind_at <= NOW).values(remind_at=None)
    reminded = work.execute(due.returning(approvals.c.id)).scalars().all()
    send_notices(work, work.config(), reminded)
    is_wanted = exists().where(approvals.c.id == deliveries.c.job_id, _IS_PENDING)
    unsent = (deliveries.c.job_id.is_not(None), deliveries.c.finished_at.is_(None))
    is_idle = or_(deliveries.c.leased_until.is_(None), deliveries.c.leased_until <= NOW)
    finish(work, DeliveryState.DROPPED, "its approval is settled", *unsent, is_idle, ~is_wanted)


def _interrupt_the_abandoned(work: Work) -> None:
    """They keep their keys: no one knows yet that their processes are dead."""
    abandoned = update(jobs).where(jobs.c.state == JobState.RUNNING, jobs.c.leased_until <= NOW)
    work.execute(abandoned.values(ended_as(JobState.INTERRUPTED, WORKER_GONE)))


def _wake(work: Work) -> None:
    """The first wake-up may have been lost with Redis, or a silence may have lifted."""
    has_work = or_(
        exists().where(jobs.c.state == JobState.QUEUED),
        exists().where(jobs.c.holds_key, jobs.c.state != JobState.RUNNING),
    )
    if work.execute(select(has_work)).scalar():
        work.wake(Wake.JOBS)


def _ids(work: Work, query: AnySelect) -> list[int]:
    return list(work.execute(query).scalars())
