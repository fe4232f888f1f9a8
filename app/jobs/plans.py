"""Saved plans. A plan holds its workspace's whole state, so it is encrypted and soon deleted."""

from datetime import timedelta

from sqlalchemy import and_, delete, exists, insert, or_, select

from app.base.keys import Keyring
from app.base.sealing import seal, unseal
from app.store.db import NOW, Transaction
from app.store.tables.jobs import jobs, plans

UNUSED_PLAN_KEPT = timedelta(days=7)


def save_plan(tx: Transaction, keyring: Keyring, job_id: int, plan: bytes) -> None:
    # A key for each job, so that one job's plan cannot be used as another's.
    sealed = seal(keyring, "plan", str(job_id), plan)
    tx.execute(insert(plans).values(job_id=job_id, sealed=sealed))


def read_plan(tx: Transaction, keyring: Keyring, job_id: int) -> bytes | None:
    sealed = tx.execute(select(plans.c.sealed).where(plans.c.job_id == job_id)).scalar()
    return None if sealed is None else unseal(keyring, "plan", str(job_id), sealed)


def has_plan(tx: Transaction, job_id: int) -> bool:
    return bool(tx.execute(select(exists().where(plans.c.job_id == job_id))).scalar())


def delete_unneeded_plans(tx: Transaction) -> None:
    planner, applier, later = jobs.alias("planner"), jobs.alias("applier"), jobs.alias("later")
    is_used = exists().where(applier.c.plan_job_id == planner.c.id)
    is_superseded = exists().where(
        later.c.key == planner.c.key, later.c.id > planner.c.id, later.c.result.is_not(None)
    )
    is_needed = or_(
        planner.c.is_unreported,
        is_used.where(applier.c.finished_at.is_(None)),
        # A rule that is silenced or in its cooldown may still need the newest plan.
        and_(~is_used, ~is_superseded, planner.c.finished_at > NOW - UNUSED_PLAN_KEPT),
    )
    unneeded = select(planner.c.id).where(planner.c.id.in_(select(plans.c.job_id)), ~is_needed)
    tx.execute(delete(plans).where(plans.c.job_id.in_(unneeded)))
