"""At a paging service a group is one incident, which no one of its alerts may speak for."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from app.delivery.outbox.totals import GROUP_MEMBERS, read_by_group
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS, is_acknowledged
from app.domain.channels.model import Channel
from app.domain.messages.model import FIRING_KINDS, DeliveryKind, DeliveryState, Lease
from app.store.db import Transaction
from app.store.flaps import ended_flaps_sql, is_resolve_held_sql
from app.store.outbox import finish, requeue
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
    SELECT count(*), count(*) FILTER (WHERE acknowledged_at > %(lapsed_at)s), max(acknowledgement)
    FROM (({GROUP_MEMBERS}) UNION ALL ({_SUMMARY_MEMBERS})) AS member, LATERAL (
        SELECT bool_or(group_key = %(group)s AND last_attempt_at IS NOT NULL) AS was_paged,
            max(id) FILTER (WHERE kind = '{DeliveryKind.ACKNOWLEDGED}') AS acknowledgement
        FROM (
            SELECT member.id UNION
            SELECT id FROM {ended_flaps_sql("member")} AS flap WHERE member.flap_id IS NOT NULL
        ) AS episode (alert_id), LATERAL (
            SELECT * FROM deliveries WHERE alert_id = episode.alert_id OFFSET 0
        ) AS own
        WHERE channel = %(channel)s
    ) AS sent
    WHERE was_paged
"""
# What the service was last told. An alert shares its incident with its flaps and its predecessor.
_READ_LAST_KIND = f"""
    SELECT own.kind FROM alerts AS member, LATERAL (
        SELECT member.id UNION SELECT member.supersedes
        UNION SELECT id FROM {ended_flaps_sql("member")} AS flap
    ) AS episode (alert_id), LATERAL (
        SELECT * FROM deliveries WHERE alert_id = episode.alert_id OFFSET 0
    ) AS own
    WHERE member.id = %(alert_id)s AND own.channel = %(channel)s
        AND own.state = '{DeliveryState.DELIVERED}' AND own.group_key IS NULL
    ORDER BY own.finished_at DESC, own.id DESC LIMIT 1
"""


class _Incident(NamedTuple):
    firing: int
    acknowledged: int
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


def mark_reopening(tx: Transaction, channel: Channel, leases: list[Lease], now: datetime) -> None:
    """Find the pages whose own incident the service still takes for acknowledged."""
    if not channel.pages or DeliveryKind.ACKNOWLEDGED not in channel.acknowledgement_kinds:
        return
    for page in (lease.first for lease in leases):
        is_own_page = page.kind in FIRING_KINDS and page.group_key is None
        if is_own_page and not is_acknowledged(page.acknowledged_at, now):
            wanted = {"alert_id": page.alert_id, "channel": channel.name}
            last_kind = tx.execute_sql(_READ_LAST_KIND, wanted).scalar()
            page.reopens = last_kind == DeliveryKind.ACKNOWLEDGED


def _why_premature(tx: Transaction, lease: Lease, now: datetime) -> str | None:
    is_acknowledgement = lease.first.kind is DeliveryKind.ACKNOWLEDGED
    if lease.first.group_key is None or not (is_acknowledgement or lease.is_only_resolves):
        return None
    wanted = {"channel": lease.first.channel, "group": lease.first.incident}
    found = read_by_group(tx, _READ_INCIDENT, {**wanted, "lapsed_at": now - ACKNOWLEDGEMENT_LASTS})
    incident = _Incident(*found)
    is_all_acknowledged = incident.acknowledged == incident.firing
    if is_acknowledgement:
        return None if is_all_acknowledged else _PARTLY_ACKNOWLEDGED
    if is_all_acknowledged and incident.acknowledgement_id is not None:
        # Those that no one had acknowledged have ended.
        _send_if_withdrawn(tx, incident.acknowledgement_id)
    return _STILL_OPEN if incident.firing else None


def _send_if_withdrawn(tx: Transaction, delivery_id: int) -> None:
    withdrawn = select(deliveries.c.id).where(
        deliveries.c.id == delivery_id, deliveries.c.last_error == _PARTLY_ACKNOWLEDGED
    )
    requeue(tx, tx.execute(withdrawn).scalars().all())
