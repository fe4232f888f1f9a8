"""How the installation is doing, read from the database so that every process agrees."""

from datetime import datetime, timedelta
from importlib.metadata import version
from typing import TypedDict

from sqlalchemy import func, select

from app.access.roles import Actor, Permission
from app.delivery.outbox.health import Health
from app.delivery.service import failing_channels
from app.domain.events.model import FIRING
from app.domain.events.severity import RANK
from app.store.db import BY_INDEX_ONLY
from app.store.outbox import IS_NOT_HELD
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.outbox import deliveries
from app.store.tables.sweeps import sweeps
from app.store.tables.watch import workers
from app.watch.monitors.service import EvaluatorStatus, evaluator_status

VERSION = version("tocsin")


class SweepView(TypedDict):
    name: str
    epoch: int
    started_at: datetime
    finished_at: datetime
    problem: str | None
    worker: str
    interval: timedelta
    due_at: datetime


class WorkerView(TypedDict):
    host: str
    process: str
    queues: list[str]
    seen_at: datetime


class Figures(TypedDict):
    now: datetime
    alerts_firing: dict[str, int]
    deliveries_pending: int
    oldest_pending_at: datetime | None
    sweeps: list[SweepView]


class StatusView(Figures):
    version: str
    caller: Actor
    revision: int
    evaluator: EvaluatorStatus
    workers: list[WorkerView]


@transactional
def read_status(work: UnitOfWork, actor: Actor) -> StatusView:
    actor.require(Permission.VIEW)
    config = work.config()
    return {
        "version": VERSION,
        "caller": actor,
        "revision": config.revision,
        "evaluator": evaluator_status(work),
        "workers": [
            {
                "host": row.host,
                "process": row.process,
                "queues": row.queues,
                "seen_at": row.seen_at,
            }
            for row in work.execute(select(workers))
        ],
        **read_figures(work),
    }


def read_figures(work: UnitOfWork) -> Figures:
    work.execute_sql(BY_INDEX_ONLY, {})
    by_severity = select(alerts.c.severity, func.count()).where(alerts.c.state == FIRING)
    firing = {row[0]: row[1] for row in work.execute(by_severity.group_by(alerts.c.severity))}
    unfinished = select(func.count(), func.min(deliveries.c.queued_at))
    unfinished = unfinished.where(deliveries.c.finished_at.is_(None), IS_NOT_HELD)
    pending, oldest = work.execute(unfinished).one()
    return {
        "now": work.now(),
        "alerts_firing": {severity: firing.get(severity, 0) for severity in RANK},
        "deliveries_pending": pending,
        "oldest_pending_at": oldest,
        "sweeps": [
            {
                "name": row.name,
                "epoch": row.epoch,
                "started_at": row.started_at,
                "finished_at": row.finished_at,
                "problem": row.problem,
                "worker": row.worker,
                "interval": row.interval,
                "due_at": row.due_at,
            }
            for row in work.execute(select(sweeps).order_by(sweeps.c.name))
        ],
    }


class HealthSummary(TypedDict):
    failing_channels: list[Health]
    evaluator: EvaluatorStatus
    is_young: bool


@transactional
def read_health_summary(work: UnitOfWork, actor: Actor) -> HealthSummary:
    actor.require(Permission.VIEW)
    first_at = work.execute(select(events.c.received_at).order_by(events.c.id).limit(1)).scalar()
    return {
        "failing_channels": failing_channels(work),
        "evaluator": evaluator_status(work),
        "is_young": first_at is None or work.now() - first_at < timedelta(hours=1),
    }
