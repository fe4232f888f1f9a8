"""Leases for channels that group or have a rate limit. Workers take turns at each of them."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import select

from app.channels.model import Channel
from app.db import Transaction, upsert
from app.outbox.grouping import gather, postpone_held
from app.outbox.health import Health
from app.outbox.leasing import Rooms, lease_due
from app.outbox.model import Lease
from app.outbox.tables import channel_paces

_DUE_SOON = """
    SELECT name FROM unnest(%(names)s::text[]) AS name WHERE EXISTS (
        SELECT FROM deliveries
        WHERE channel = name AND state = 'pending' AND not_before <= %(now)s + interval '1 second'
    )
"""
_TRY_TURN = "SELECT pg_try_advisory_xact_lock(hashtextextended('channel ' || %(name)s, 0))"


def lease_metered(
    tx: Transaction, rooms: Rooms, healths: Mapping[str, Health], now: datetime
) -> tuple[list[Lease], bool]:
    """The leases, and whether it is worth looking again in a moment."""
    if not rooms:
        return [], False
    parameters = {"names": [channel.name for channel, _ in rooms], "now": now}
    due = set(tx.execute_sql(_DUE_SOON, parameters).scalars())
    leases = []
    for channel, room in rooms:
        if channel.name in due and tx.execute_sql(_TRY_TURN, {"name": channel.name}).scalar():
            leases += _take_turn(tx, channel, room, healths, now)
    return leases, bool(due)


def _take_turn(
    tx: Transaction, channel: Channel, room: int, healths: Mapping[str, Health], now: datetime
) -> list[Lease]:
    pace, spent_until = channel.pace, now
    if pace is not None:
        stored = select(channel_paces.c.spent_until).where(channel_paces.c.channel == channel.name)
        spent_until = tx.execute(stored).scalar() or now
        room = min(room, pace.allowance(spent_until, now))
    if not room:
        return []
    postpone_held(tx, channel.name, now)
    leases = gather(tx, channel, lease_due(tx, [(channel, room)], healths, now), now)
    if pace is not None and leases:
        spent_until = pace.after(len(leases), spent_until, now)
        upsert(tx, channel_paces, [{"channel": channel.name, "spent_until": spent_until}])
    return leases
