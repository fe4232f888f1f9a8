"""Joins the rows of a group into one message, and enforces the group interval."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import update

from app.delivery.outbox.leasing import lease_end, lease_rest_of_group
from app.domain.channels.model import Channel
from app.domain.messages.model import ACKNOWLEDGEMENT_KINDS, Attempt, Lease, Urgency
from app.store.db import Transaction, upsert
from app.store.tables.outbox import deliveries, group_holds

_POSTPONE = f"""
    UPDATE deliveries AS d SET not_before = held.held_until
    FROM (
        SELECT waiting.id, hold.held_until FROM (
            SELECT group_key, held_until FROM group_holds
            WHERE channel = %(channel)s AND held_until > %(now)s AND lease_token IS NULL OFFSET 0
        ) AS hold, LATERAL (
            SELECT id FROM deliveries
            WHERE channel = %(channel)s AND group_key = hold.group_key AND state = 'pending'
                AND not_before <= %(now)s AND urgency <> {Urgency.TOP}
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS waiting
    ) AS held
    WHERE d.id = held.id
"""


def postpone_held(tx: Transaction, channel: str, now: datetime) -> None:
    """Move rows to the end of their group's interval, so that they do not look overdue."""
    tx.execute_sql(_POSTPONE, {"channel": channel, "now": now})


def gather(tx: Transaction, channel: Channel, leases: list[Lease], now: datetime) -> list[Lease]:
    """One lease for each message. The caller holds the channel's lock."""
    gathered: dict[object, Lease] = {}
    for lease in leases:
        key = lease.first.group_key or lease.first.id
        if gathered.setdefault(key, lease) is not lease:
            _join(tx, gathered[key], lease)
    for lease in gathered.values():
        if lease.first.group_key is not None:
            capacity = max(channel.most_rows_in_message - len(lease.messages), 0)
            lease.messages += lease_rest_of_group(tx, lease, capacity, now)
            lease.messages.sort(key=lambda message: message.id)
    return list(gathered.values())


def hold_in_flight(tx: Transaction, leases: Sequence[Lease], now: datetime) -> None:
    grouped = [lease for lease in leases if lease.first.group_key is not None]
    upsert(tx, group_holds, [_hold_row(lease, now) for lease in grouped])


def start_intervals(
    tx: Transaction, channel: Channel, attempts: Sequence[Attempt], now: datetime
) -> None:
    for attempt in attempts:
        is_whole = len(attempt.lease.messages) < channel.most_rows_in_message
        is_group = (
            channel.group_by is not None and attempt.lease.first.kind not in ACKNOWLEDGEMENT_KINDS
        )
        pauses = is_group and attempt.failure is None and is_whole
        hold_group(tx, attempt.lease, until=now + channel.group_interval if pauses else now)


def hold_group(tx: Transaction, lease: Lease, until: datetime) -> None:
    """End the hold of a message in flight, unless another worker has taken the group over."""
    if lease.first.group_key is not None:
        ours = update(group_holds).where(
            group_holds.c.channel == lease.first.channel,
            group_holds.c.group_key == lease.first.group_key,
            group_holds.c.lease_token == lease.token,
        )
        tx.execute(ours.values(held_until=until, lease_token=None))


def _join(tx: Transaction, group: Lease, lease: Lease) -> None:
    group.messages += lease.messages
    if lease.token != group.token:
        row = update(deliveries).where(deliveries.c.id == lease.first.id)
        tx.execute(row.values(lease_token=group.token))


def _hold_row(lease: Lease, now: datetime) -> dict[str, object]:
    return {
        "channel": lease.first.channel,
        "group_key": lease.first.group_key,
        "held_until": lease_end(now),
        "lease_token": lease.token,
    }
