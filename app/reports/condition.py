"""A summary of Tocsin's own health, for the console's banners."""

from datetime import timedelta
from typing import TypedDict

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.delivery.outbox.health import Health
from app.delivery.service import failing_channels
from app.reports.status import routing_warnings
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.events import events
from app.watch.monitors.service import EvaluatorStatus, evaluator_status


class HealthSummary(TypedDict):
    failing_channels: list[Health]
    evaluator: EvaluatorStatus
    warnings: list[str]
    unreadable: int
    has_channel: bool
    has_event: bool
    is_young: bool


@transactional
def read_condition(work: UnitOfWork, actor: Actor) -> HealthSummary:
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
