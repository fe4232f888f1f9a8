"""Leases for channels that group or have a rate limit. One worker at a time per channel."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime

from sqlalchemy import select

from app.chat.threads import add_threads
from app.delivery.outbox.grouping import (
    gather,
    hold_in_flight,
    postpone_held,
)
from app.delivery.outbox.health import Health
from app.delivery.outbox.incidents import withdraw_premature
from app.delivery.outbox.leasing import Capacities, lease_due
from app.delivery.outbox.members import add_members
from app.delivery.outbox.rechecking import still_wanted
from app.delivery.outbox.reopening import choose_service_keys
from app.delivery.outbox.summarising import MEASURED_EVERY, summarise_excess
from app.delivery.outbox.totals import add_totals
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import Lease
from app.domain.messages.rate_limit import RateLimitState
from app.store.db import Transaction, upsert
from app.store.tables.outbox import channel_paces

_DUE_SOON = """
    SELECT name FROM unnest(%(names)s::text[]) AS name WHERE EXISTS (
        SELECT FROM deliveries
        WHERE channel = name AND turn IS NOT NULL AND not_before <= %(now)s + interval '1 second'
        OFFSET 0
    )
"""
_TRY_CHANNEL_LOCK = "SELECT pg_try_advisory_xact_lock(hashtextextended('channel ' || %(name)s, 0))"

# If every leased row is withdrawn, lease again, up to this many times in one transaction.
_MAX_EMPTY_LEASES = 10


def lease_throttled(
    tx: Transaction,
    config: Config,
    capacities: Capacities,
    healths: Mapping[str, Health],
    now: datetime,
) -> tuple[list[Lease], bool]:
    """The leases, and whether it is worth looking again in a moment."""
    if not capacities:
        return [], False
    parameters = {"names": [channel.name for channel, _ in capacities], "now": now}
    due = set(tx.execute_sql(_DUE_SOON, parameters).scalars())
    leases = []
    for channel, capacity in capacities:
        if (
            channel.name in due
            and tx.execute_sql(_TRY_CHANNEL_LOCK, {"name": channel.name}).scalar()
        ):
            leases += _lease_within_rate_limit(tx, config, channel, capacity, healths, now)
    return leases, bool(due)


def _lease_within_rate_limit(
    tx: Transaction,
    config: Config,
    channel: Channel,
    capacity: int,
    healths: Mapping[str, Health],
    now: datetime,
) -> list[Lease]:
    postpone_held(tx, channel.name, now)
    if (rate_limit := channel.rate_limit) is None:
        return _lease_messages(tx, config, channel, capacity, healths, now)
    row = tx.execute(select(channel_paces).where(channel_paces.c.channel == channel.name)).first()
    stored = RateLimitState(**row._asdict()) if row else RateLimitState(channel.name, now)
    state = replace(stored)
    capacity = min(capacity, rate_limit.allowance(state.spent_until, now))
    leases = _lease_messages(tx, config, channel, capacity, healths, now) if capacity else []
    if leases:
        rate_limit.spend(len(leases), state, now)
    # A channel that is down gets no summary: its backlog may fit the limit once it is back.
    is_down = channel.name in healths and healths[channel.name].is_down
    if not is_down and (state.measured_at is None or now - state.measured_at >= MEASURED_EVERY):
        summarise_excess(tx, config, channel, rate_limit, state, now)
    if state != stored:
        upsert(tx, channel_paces, [asdict(state)])
    return leases


def _lease_messages(
    tx: Transaction,
    config: Config,
    channel: Channel,
    capacity: int,
    healths: Mapping[str, Health],
    now: datetime,
) -> list[Lease]:
    for _ in range(_MAX_EMPTY_LEASES):
        if not (rows := lease_due(tx, [(channel, capacity)], healths, now)):
            break
        leases = still_wanted(tx, config, gather(tx, channel, rows, now), now)
        leases = add_threads(tx, config, leases, now)
        leases = add_members(tx, config, channel, leases, now)
        if leases := withdraw_premature(tx, channel, leases, now):
            add_totals(tx, channel, leases)
            choose_service_keys(tx, channel, leases, now)
            hold_in_flight(tx, leases, now)
            return leases
    return []
