"""What follows when a page does not reach its person, or reaches no one at all."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import exists, func, select

from app.alerts.service import input_about
from app.domain.events.model import FIRING, RESOLVED, Cause, Event, dedup_key
from app.domain.events.severity import CRITICAL
from app.domain.messages.model import DeliveryKind, DeliveryState
from app.domain.messages.people import Unreached
from app.domain.sources.model import GUARDRAIL_SOURCE
from app.pipeline.service import process, raise_events
from app.store.alert_queries import WHOLE_ALERTS, is_open, is_silenced_at
from app.store.db import NOW
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries

_ALARM = Event(
    source=GUARDRAIL_SOURCE,
    kind="paging",
    name="NoOneReached",
    status=FIRING,
    severity=CRITICAL,
    fingerprint="no one reached",
    for_every_channel=True,
)
_ALARM_KEY = dedup_key(_ALARM)

_HAS_REACHED_SOMEONE_SINCE = exists().where(
    deliveries.c.alert_id == alerts.c.id,
    deliveries.c.address.is_not(None),
    deliveries.c.kind == DeliveryKind.FIRED,
    deliveries.c.state == DeliveryState.DELIVERED,
    deliveries.c.finished_at >= alerts.c.unreached_at,
    # A call that no one answered was delivered, but reached no one.
    deliveries.c.unreached_at.is_(None) | (deliveries.c.finished_at > deliveries.c.unreached_at),
)
_OLDEST_UNREACHED = (
    select(alerts.c.id, alerts.c.name, func.count().over().label("total"))
    .where(
        alerts.c.unreached_at.is_not(None),
        alerts.c.key != _ALARM_KEY,
        ~_HAS_REACHED_SOMEONE_SINCE,
        ~is_silenced_at(NOW),
    )
    .order_by(alerts.c.unreached_at, alerts.c.id)
    .limit(1)
)


def move_on(work: UnitOfWork, failed: Sequence[Unreached]) -> None:
    """Start the next contact or step for each of up to LARGEST_BATCH pages that failed."""
    query = WHOLE_ALERTS.where(alerts.c.id.in_({one.alert_id for one in failed}))
    by_id = {row.id: input_about(row, Cause.UNREACHED) for row in work.execute(query)}
    inputs = [
        replace(by_id[one.alert_id], unreached=one) for one in failed if one.alert_id in by_id
    ]
    if inputs:
        process(work, work.config(), inputs)


def report_if_no_one_is_reached(work: UnitOfWork) -> None:
    """One alarm stands for all such alerts, and ends when none is left."""
    oldest = work.execute(_OLDEST_UNREACHED).first()
    if (oldest is not None) == work.execute(select(is_open(_ALARM_KEY))).scalar():
        return
    if oldest is None:
        raise_events(work, [replace(_ALARM, status=RESOLVED)])
        return
    more = f" and {oldest.total - 1:,} more" if oldest.total > 1 else ""
    summary = (
        f"No one could be paged for alert {oldest.id} ({oldest.name}){more}: no one is on call,"
        " or every contact failed. Acknowledge it, or find someone who can."
    )
    raise_events(work, [replace(_ALARM, summary=summary)])
