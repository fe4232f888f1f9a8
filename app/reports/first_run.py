"""The steps from an empty installation to an acknowledged page, and which have happened."""

from collections.abc import Iterable
from datetime import timedelta
from typing import TypedDict

from sqlalchemy import exists, select

from app.access.roles import Actor, Permission
from app.domain.events.model import Outcome
from app.store.db import BY_INDEX_ONLY
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.access import audit_entries
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.outbox import channel_health

# After this, retention may have deleted the records that show that a step was done.
_NEW_FOR = timedelta(days=7)


class FirstRun(TypedDict):
    is_needed: bool
    # One that a message has reached, or else any.
    channel: str | None
    has_delivered: bool
    has_source: bool
    # From a sender. Tocsin's own events and refused posts do not count.
    has_event: bool
    has_acknowledged: bool


@transactional
def read_first_run(work: UnitOfWork, actor: Actor) -> FirstRun:
    actor.require(Permission.VIEW)
    config = work.config()
    delivered = select(channel_health.c.channel).where(
        channel_health.c.last_delivered_at.is_not(None)
    )
    delivered_to = work.execute(delivered.order_by("channel")).scalar()
    work.execute_sql(BY_INDEX_ONLY, {})
    is_new = not config.channels or _is_new(work)
    heard = _has_event_from(work, config.sources) or (
        is_new and _has_event_from(work, _deleted_sources(work))
    )
    acknowledged = exists().where(alerts.c.acknowledged_at.is_not(None))
    has_acknowledged = bool(work.execute(select(acknowledged)).scalar_one())
    is_done = bool(delivered_to and heard and has_acknowledged)
    return {
        "is_needed": not is_done and is_new,
        "channel": delivered_to or next(iter(config.channels), None),
        "has_delivered": delivered_to is not None,
        "has_source": bool(config.sources),
        "has_event": heard,
        "has_acknowledged": has_acknowledged,
    }


def _has_event_from(work: UnitOfWork, sources: Iterable[str]) -> bool:
    accepted = exists().where(
        events.c.source.in_(list(sources)), events.c.outcome != Outcome.REFUSED
    )
    return bool(work.execute(select(accepted)).scalar_one())


def _deleted_sources(work: UnitOfWork) -> Iterable[str]:
    deleted = select(audit_entries.c.subject).where(audit_entries.c.action == "alert.source.delete")
    return work.execute(deleted.distinct()).scalars()


def _is_new(work: UnitOfWork) -> bool:
    first_change = select(audit_entries.c.at).order_by(audit_entries.c.id).limit(1)
    began = work.execute(first_change).scalar()
    return began is None or work.now() - began < _NEW_FOR
