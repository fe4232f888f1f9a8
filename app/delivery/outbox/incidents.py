"""At a paging service a group is one incident, which no one of its alerts may speak for."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from app.delivery.outbox.reopening import is_acknowledged_there
from app.delivery.outbox.totals import GROUP_MEMBERS, read_by_group
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS
from app.domain.channels.model import Channel
from app.domain.messages.model import DeliveryKind, DeliveryState, Lease, Message, NewDelivery
from app.store.db import Transaction
from app.store.flaps import ended_flaps_sql, is_resolve_held_sql
from app.store.outbox import enqueue, finish, requeue
from app.store.tables.outbox import deliveries

_STILL_OPEN = "other alerts of its incident still fire"
_PARTLY_ACKNOWLEDGED = "other alerts of its incident are not acknowledged"

_SUMMARY_MEMBERS = f"""
    SELECT member.* FROM (
        SELECT DISTINCT alert_id FROM deliveries WHERE is_summarised AND group_key = %(group)s
    ) AS counted, LATERAL (SELECT * FROM alerts WHERE id = counted.alert_id OFFSET 0) AS member
    WHERE member.ending IS NULL OR {is_resolve_held_sql("member", "%(channel)s")}
"""
# An alert that was never paged, or only in another summary, is no part of the incident. The page of
# a flap is that of an earlier one.
_READ_INCIDENT = f"""
    SELECT count(*) FILTER (WHERE was_paged), bool_and(is_acknowledged), max(acknowledgement)
    FROM (({GROUP_MEMBERS}) UNION ALL ({_SUMMARY_MEMBERS})) AS member, LATERAL (
        SELECT bool_or(group_key = %(group)s AND last_attempt_at IS NOT NULL) AS was_paged,
            bool_or(group_key = %(group)s AND finished_at IS NULL) AS is_being_paged,
            coalesce(member.acknowledged_at > %(lapsed_at)s, false) AS is_acknowledged,
            max(id) FILTER (WHERE kind = '{DeliveryKind.ACKNOWLEDGED}') AS acknowledgement
        FROM (
            SELECT member.id UNION
            SELECT id FROM {ended_flaps_sql("member")} AS flap WHERE member.flap_id IS NOT NULL
        ) AS episode (alert_id), LATERAL (
            SELECT * FROM deliveries WHERE alert_id = episode.alert_id OFFSET 0
        ) AS own
        WHERE channel = %(channel)s
    ) AS sent
    WHERE was_paged OR is_being_paged
"""


class _Incident(NamedTuple):
    firing: int
    # Also those whose page is on its way. None if there are none.
    is_all_acknowledged: bool | None
    # The latest row that tells of an acknowledgement of one of its firing alerts.
    acknowledgement_id: int | None


def withdraw_premature(
    tx: Transaction, channel: Channel, leases: list[Lease], now: datetime
) -> list[Lease]:
    """Only its last alert may close or acknowledge an incident. Returns the other leases."""
    if not channel.pages:
        return leases
    kept = []
    for lease in leases:
        if reason := _why_premature(tx, lease, now):
            ids = [message.id for message in lease.messages]
            finish(tx, DeliveryState.DROPPED, reason, deliveries.c.id.in_(ids))
        else:
            kept.append(lease)
    return kept


def _why_premature(tx: Transaction, lease: Lease, now: datetime) -> str | None:
    is_acknowledgement = lease.first.kind is DeliveryKind.ACKNOWLEDGED
    if lease.first.group_key is None or not (is_acknowledgement or lease.is_only_resolves):
        return None
    wanted = {"channel": lease.first.channel, "group": lease.first.incident}
    found = read_by_group(tx, _READ_INCIDENT, {**wanted, "lapsed_at": now - ACKNOWLEDGEMENT_LASTS})
    incident = _Incident(*found)
    is_all_acknowledged = incident.is_all_acknowledged is not False
    if is_acknowledgement:
        return None if is_all_acknowledged else _PARTLY_ACKNOWLEDGED
    if is_all_acknowledged and incident.acknowledgement_id is not None:
        # Those that no one had acknowledged have ended.
        _acknowledge(tx, lease.first, incident.acknowledgement_id)
    return _STILL_OPEN if incident.firing else None


def _acknowledge(tx: Transaction, resolve: Message, delivery_id: int) -> None:
    """Send that acknowledgement if it was withdrawn, or went to an incident that was reopened."""
    row = tx.execute(select(deliveries).where(deliveries.c.id == delivery_id)).one()
    if row.state == DeliveryState.DROPPED and row.last_error == _PARTLY_ACKNOWLEDGED:
        requeue(tx, [delivery_id])
    elif row.state == DeliveryState.DELIVERED and not is_acknowledged_there(tx, resolve):
        again = NewDelivery(row.channel, row.kind, row.key, row.alert_id, row.event_id)
        again.group_key, again.note, again.urgency = row.group_key, row.note, row.urgency
        enqueue(tx, [again])
