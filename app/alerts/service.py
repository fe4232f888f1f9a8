"""Reading alerts, and what people do to them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Protocol, TypedDict

import msgspec
from sqlalchemy import case, func, select

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.alerts.events import EventFields, event_fields
from app.base.errors import Conflict, NotFound
from app.decide.model import Input, input_of
from app.domain.alerts.flapping import is_flapping
from app.domain.alerts.holding import TIME_RAN_OUT, Evidence, PageHold
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS, is_acknowledged
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, STATUSES, Cause, event_from
from app.domain.messages.model import FIRING_KINDS, DeliveryState
from app.domain.search import EVERYTHING, Search
from app.pipeline.service import process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.alert_scans import reading_by_index
from app.store.alert_search import search_conditions
from app.store.delivery_status import (
    DeliveryView,
    deliveries_of,
    firing_deliveries,
    present_delivery,
)
from app.store.flaps import FLAPPING_COLUMNS
from app.store.notes import NoteKind, store_notes
from app.store.paging import Page, PageRequest, equal_to, page_from, read_rows
from app.store.rows import AlertRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries

_ALREADY_RESOLVED = "This alert has already resolved."
_ALREADY_ACKNOWLEDGED = "This alert is already acknowledged."
_NOT_ACKNOWLEDGED = "This alert is not acknowledged."

# Null once retention has deleted the alert's messages.
_DELIVERED_TO = select(
    func.array_agg(case((deliveries.c.state == DeliveryState.DELIVERED, deliveries.c.channel)))
).where(deliveries.c.alert_id == alerts.c.id, deliveries.c.kind.in_(FIRING_KINDS))
ALERTS = WHOLE_ALERTS.add_columns(
    _DELIVERED_TO.scalar_subquery().label("delivered_to"), *FLAPPING_COLUMNS
)


class NotifiedAlertRow(AlertRow, Protocol):
    """A row of `ALERTS`."""

    delivered_to: list[str | None] | None
    latest_flap_id: int | None
    latest_flap_acknowledged_at: datetime | None
    resolve_held_until: datetime | None


class AlertView(EventFields):
    id: int
    key: str
    state: str
    started_at: datetime
    fired_at: datetime
    last_seen_at: datetime
    repeats: int
    expires_at: datetime | None
    resolved_at: datetime | None
    ending: str | None
    recovery: str | None
    supersedes: int | None
    flapping: bool
    flap_id: int | None
    latest_flap_id: int | None
    resolve_held_until: datetime | None
    owed_at: datetime | None
    escalate_at: datetime | None
    inhibited_by: int | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    acknowledged_note: str | None
    # The channels that were notified.
    told: list[str]
    acknowledged: bool
    acknowledged_until: datetime | None
    silenced: bool
    silence_id: int | None
    actions: dict[str, Action]


class HoldView(TypedDict):
    active: bool
    waits_for: str
    run_ids: list[int]
    until: datetime
    tried: list[str]
    ending: str | None


class AlertDetailView(AlertView):
    notifications: list[DeliveryView]
    hold: HoldView | None
    evidence: list[dict[str, Any]]


@transactional
def list_alerts(
    work: UnitOfWork,
    actor: Actor,
    filters: Mapping[str, Any],
    page: PageRequest,
    search: Search = EVERYTHING,
) -> Page[AlertView]:
    actor.require(Permission.VIEW)
    config, now = work.config(), work.now()
    has_host = "host" in filters or any(one.field == "host" for one in search.match)
    with reading_by_index(work):
        query = ALERTS.where(*search_conditions(work, search, *equal_to(alerts, filters)))
        parts = [query]
        if has_host and "state" not in filters:
            # Only resolved alerts are indexed by host.
            parts = [query.where(alerts.c.state == state) for state in STATUSES]
        rows = [row for part in parts for row in read_rows(work, part, page)]
        rows.sort(key=lambda row: -row.id)
        return page_from(
            work, query, rows, page, lambda row: present_alert(actor, row, config, now)
        )


@transactional
def get_alert(work: UnitOfWork, actor: Actor, alert_id: int) -> AlertDetailView:
    actor.require(Permission.VIEW)
    found, now = find_alert(work, alert_id), work.now()
    rows = firing_deliveries(deliveries_of(work, [alert_id]).get(alert_id, []))
    evidence = msgspec.convert(found.evidence or [], list[Evidence])
    return {
        **present_alert(actor, found, work.config(), now),
        "notifications": [present_delivery(row) for row in rows],
        "hold": _present_hold(msgspec.convert(found.hold, PageHold), now) if found.hold else None,
        "evidence": [msgspec.structs.asdict(one) for one in evidence],
    }


def _present_hold(hold: PageHold, now: datetime) -> HoldView:
    return {
        "active": hold.is_on(now),
        "waits_for": hold.waits_for,
        "run_ids": hold.run_ids,
        "until": hold.until,
        "tried": hold.tried,
        "ending": None if hold.is_on(now) else hold.ending or TIME_RAN_OUT,
    }


@transactional
def acknowledge_alert(work: UnitOfWork, actor: Actor, alert_id: int, note: str) -> AlertView:
    return _respond(work, actor, alert_id, note, Cause.ACKNOWLEDGED, "alert.acknowledge")


@transactional
def unacknowledge_alert(work: UnitOfWork, actor: Actor, alert_id: int, note: str) -> AlertView:
    return _respond(work, actor, alert_id, note, Cause.UNACKNOWLEDGED, "alert.unacknowledge")


@transactional
def close_alert(work: UnitOfWork, actor: Actor, alert_id: int, note: str) -> AlertView:
    return _respond(work, actor, alert_id, note, Cause.CLOSED, "alert.close")


def find_alert(work: UnitOfWork, alert_id: int) -> NotifiedAlertRow:
    row = work.execute(ALERTS.where(alerts.c.id == alert_id)).first()
    if row is None:
        raise NotFound(
            f"There is no alert {alert_id}. Old ones are deleted after the retention period."
        )
    return row


def input_about(alert: AlertRow, cause: Cause, by: str = "", note: str = "") -> Input:
    """A pipeline input for a stored alert, caused by a person or a timer and not by its sender."""
    event = event_from(alert.body)
    return input_of(cause, alert.key, event, alert_id=alert.id, by=by, note=note)


def _respond(
    work: UnitOfWork, actor: Actor, alert_id: int, note: str, cause: Cause, action: str
) -> AlertView:
    actor.require(Permission.RESPOND)
    config = work.config()
    note = work.runtime.redactor().text(note)
    # To a person, the flaps of a condition are one alert.
    alert = find_alert(work, alert_id)
    if alert.latest_flap_id not in (None, alert_id):
        alert_id = alert.latest_flap_id or alert_id
        alert = find_alert(work, alert_id)
    response = input_about(alert, cause, actor.name, note)
    [receipt] = process(work, config, [response])
    alert = find_alert(work, alert_id)
    if receipt is None:
        if alert.state != FIRING and alert.latest_flap_id is None:
            raise Conflict(_ALREADY_RESOLVED)
        raise Conflict(_ALREADY_ACKNOWLEDGED if cause is Cause.ACKNOWLEDGED else _NOT_ACKNOWLEDGED)
    store_notes(work, [alert_id], NoteKind(cause), actor.name, note)
    audit.record(work, actor, action, alert_id, note=note)
    return present_alert(actor, alert, config, work.now())


def present_alert(actor: Actor, row: NotifiedAlertRow, config: Config, now: datetime) -> AlertView:
    event = event_from(row.body)
    is_open = row.state == FIRING
    still_flaps = row.latest_flap_id is not None
    acknowledged = (is_open or row.latest_flap_id == row.id) and is_acknowledged(
        row.acknowledged_at, now
    )
    is_taken = acknowledged or is_acknowledged(row.latest_flap_acknowledged_at, now)
    silence = config.silence_for(event, now, row.id, row.flap_id) if is_open else None
    obstacle = None if is_open or still_flaps else _ALREADY_RESOLVED
    return {
        **event_fields(event),
        "id": row.id,
        "key": row.key,
        "source": row.source,
        "name": row.name,
        "host": row.host,
        "severity": row.severity,
        "state": row.state,
        "started_at": row.started_at,
        "fired_at": row.fired_at,
        "last_seen_at": row.last_seen_at,
        "repeats": row.repeats,
        "expires_at": row.expires_at,
        "resolved_at": row.resolved_at,
        "ending": row.ending,
        "recovery": row.recovery,
        "supersedes": row.supersedes,
        "flapping": is_flapping(row.flapping_until, now) if is_open else still_flaps,
        "flap_id": row.flap_id,
        "latest_flap_id": row.latest_flap_id,
        "resolve_held_until": row.resolve_held_until,
        "owed_at": row.owed_at,
        "escalate_at": row.escalate_at,
        "inhibited_by": row.inhibited_by,
        "acknowledged_at": row.acknowledged_at,
        "acknowledged_by": row.acknowledged_by,
        "acknowledged_note": row.acknowledged_note,
        "told": sorted(set(filter(None, row.delivered_to or row.told))),
        "acknowledged": acknowledged,
        "acknowledged_until": row.acknowledged_at + ACKNOWLEDGEMENT_LASTS
        if acknowledged and row.acknowledged_at
        else None,
        "silenced": silence is not None,
        "silence_id": silence.id if silence else None,
        "actions": {
            "acknowledge": actor.action(
                Permission.RESPOND, _ALREADY_ACKNOWLEDGED if is_taken else obstacle
            ),
            "unacknowledge": actor.action(
                Permission.RESPOND, None if is_taken else obstacle or _NOT_ACKNOWLEDGED
            ),
            "close": actor.action(Permission.RESPOND, obstacle),
            "silence": actor.action(Permission.RESPOND),
        },
    }
