"""Reading alerts, and what people do to them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import case, func, select

from app.access import audit
from app.access.roles import Actor, Permission
from app.base.errors import Conflict, NotFound
from app.decide.model import Input, input_of
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS, is_acknowledged
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Cause, event_from
from app.domain.messages.model import TELLS_OF_FIRING, DeliveryState
from app.pipeline.service import process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import AnyRow
from app.store.delivery_status import announcements, deliveries_of, present_delivery
from app.store.paging import PageRequest, View, equal_to, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries

_ALREADY_RESOLVED = "This alert has already resolved."
_ALREADY_ACKNOWLEDGED = "This alert is already acknowledged."

# Null once the alert's messages have passed their retention.
_DELIVERED_TO = select(
    func.array_agg(case((deliveries.c.state == DeliveryState.DELIVERED, deliveries.c.channel)))
).where(deliveries.c.alert_id == alerts.c.id, deliveries.c.kind.in_(TELLS_OF_FIRING))
ALERTS = WHOLE_ALERTS.add_columns(_DELIVERED_TO.scalar_subquery().label("delivered_to"))


@transactional
def list_alerts(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> View:
    actor.require(Permission.VIEW)
    config, now = work.config(), work.now()
    query = ALERTS.where(*equal_to(alerts, filters))
    return read_page(work, query, page, lambda row: present_alert(actor, row, config, now))


@transactional
def get_alert(work: UnitOfWork, actor: Actor, alert_id: int) -> View:
    actor.require(Permission.VIEW)
    alert = present_alert(actor, find_alert(work, alert_id), work.config(), work.now())
    rows = announcements(deliveries_of(work, [alert_id]).get(alert_id, []))
    return {**alert, "notifications": [present_delivery(row) for row in rows]}


@transactional
def acknowledge_alert(work: UnitOfWork, actor: Actor, alert_id: int, note: str) -> View:
    return _respond(work, actor, alert_id, note, Cause.ACKNOWLEDGED, "alert.acknowledge")


@transactional
def close_alert(work: UnitOfWork, actor: Actor, alert_id: int, note: str) -> View:
    return _respond(work, actor, alert_id, note, Cause.CLOSED, "alert.close")


def find_alert(work: UnitOfWork, alert_id: int) -> AnyRow:
    row = work.execute(ALERTS.where(alerts.c.id == alert_id)).first()
    if row is None:
        raise NotFound(f"There is no alert {alert_id}. It may have passed its retention.")
    return row


def input_about(alert: AnyRow, cause: Cause, by: str = "", note: str = "") -> Input:
    """An input that concerns a stored alert, rather than coming from its sender."""
    event = event_from(alert.body)
    return input_of(cause, alert.key, event, alert_id=alert.id, by=by, note=note)


def _respond(
    work: UnitOfWork, actor: Actor, alert_id: int, note: str, cause: Cause, action: str
) -> View:
    actor.require(Permission.RESPOND)
    config = work.config()
    note = work.runtime.redactor().text(note)
    response = input_about(find_alert(work, alert_id), cause, actor.name, note)
    [receipt] = process(work, config, [response])
    alert = find_alert(work, alert_id)
    if receipt is None:
        raise Conflict(_ALREADY_ACKNOWLEDGED if alert.state == FIRING else _ALREADY_RESOLVED)
    audit.record(work, actor, action, alert_id, note=note)
    return present_alert(actor, alert, config, work.now())


def present_alert(actor: Actor, row: AnyRow, config: Config, now: datetime) -> View:
    event = event_from(row.body)
    is_open = row.state == FIRING
    acknowledged = is_open and is_acknowledged(row.acknowledged_at, now)
    silence = config.silences.covering(event, now) if is_open else None
    obstacle = None if is_open else _ALREADY_RESOLVED
    return {
        **asdict(event),
        **row._asdict(),
        "told": sorted(set(filter(None, row.delivered_to or row.told))),
        "acknowledged": acknowledged,
        "acknowledged_until": row.acknowledged_at + ACKNOWLEDGEMENT_LASTS if acknowledged else None,
        "silenced": silence is not None,
        "silence_id": silence.id if silence else None,
        "actions": {
            "acknowledge": actor.action(
                Permission.RESPOND, _ALREADY_ACKNOWLEDGED if acknowledged else obstacle
            ),
            "close": actor.action(Permission.RESPOND, obstacle),
            "silence": actor.action(Permission.RESPOND),
        },
    }
