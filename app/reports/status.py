"""How the installation is doing, read from the database so that every process agrees."""

import re
from datetime import datetime, timedelta
from importlib.metadata import version
from typing import TypedDict

from sqlalchemy import func, select

from app.access.roles import Actor, Permission
from app.delivery.outbox.health import Health
from app.delivery.service import failing_channels
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING
from app.domain.events.severity import CRITICAL, RANK
from app.jobs.gate import read_pause
from app.rules.warnings import warnings_about
from app.store.db import BY_INDEX_ONLY
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.outbox import deliveries
from app.store.tables.sweeps import sweeps
from app.store.tables.watch import workers
from app.watch.monitors.service import EvaluatorStatus, evaluator_status

VERSION = version("tocsin")

_LOOPBACK = re.compile(r"https?://(localhost|127(\.[0-9]+){3}|\[::1\])([:/]|$)")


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
    warnings: list[str]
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
        "warnings": pause_warnings(work) + warnings_of(config, work.runtime.settings.public_url),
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
    pending, oldest = work.execute(unfinished.where(deliveries.c.finished_at.is_(None))).one()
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


def pause_warnings(work: UnitOfWork) -> list[str]:
    pause = read_pause(work)
    return [f"{pause.describe(work.now())}. Run `tocsin resume` to end it."] if pause else []


def warnings_of(config: Config, public_url: str) -> list[str]:
    unreadable = [item.sentence for item in config.unreadable.values()]
    return unreadable + routing_warnings(config, public_url)


def routing_warnings(config: Config, public_url: str = "") -> list[str]:
    """Configuration that is valid, but could leave an alert without a notification."""
    warnings = [text for rule in config.rules.in_order for text in warnings_about(rule, config)]
    if not config.enabled_channels:
        warnings.append("No channel is enabled, so no one is notified. Run `tocsin channels add`.")
    elif not config.router.unconditional[CRITICAL] and not _has_catch_all(config):
        warnings.append(
            "No channel receives every critical alert, so a rule that reaches its cap"
            " or a missing watchdog may notify no one. Give a channel a min_severity and no `when`."
        )
    is_gating = any(rule.enabled and rule.needs_approval for rule in config.rules.in_order)
    if is_gating and _LOOPBACK.match(public_url):
        warnings.append("Approval links will open only on this machine. Set TOCSIN_PUBLIC_URL.")
    return warnings


def _has_catch_all(config: Config) -> bool:
    return any(
        rule.when.strip() == "true" and rule.channels and not (rule.sources or rule.is_guarded)
        for rule in config.rules.in_order
        if rule.enabled and rule.is_live and rule.on == FIRING
    )


class HealthSummary(TypedDict):
    failing_channels: list[Health]
    evaluator: EvaluatorStatus
    warnings: list[str]
    unreadable: int
    has_channel: bool
    has_event: bool
    is_young: bool


@transactional
def read_health_summary(work: UnitOfWork, actor: Actor) -> HealthSummary:
    actor.require(Permission.VIEW)
    config = work.config()
    first_at = work.execute(select(events.c.received_at).order_by(events.c.id).limit(1)).scalar()
    return {
        "failing_channels": failing_channels(work),
        "evaluator": evaluator_status(work),
        "warnings": routing_warnings(config, work.runtime.settings.public_url)
        if config.channels
        else [],
        "unreadable": len(config.unreadable),
        "has_channel": bool(config.channels),
        "has_event": first_at is not None,
        "is_young": first_at is None or work.now() - first_at < timedelta(hours=1),
    }
