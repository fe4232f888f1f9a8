"""Claims due rows for one worker. Any number of workers may do so at once."""

import secrets
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import select, update

from app.channels.model import Channel
from app.db import Transaction
from app.outbox.health import Health
from app.outbox.model import Lease, Message
from app.outbox.retry import LAST_ATTEMPT_WITHIN
from app.outbox.tables import channel_health

LEASE_SECONDS = 15

_decode = msgspec.json.Decoder(list[Message]).decode

# Due, not leased, and first in line for its key.
_IS_READY = """
    d.state = 'pending'
    AND d.not_before <= %(now)s
    AND (d.leased_until IS NULL OR d.leased_until <= %(now)s)
    AND d.queued_at > lane.too_old
    AND NOT EXISTS (
        SELECT FROM deliveries AS earlier
        WHERE earlier.key = d.key AND earlier.channel = d.channel AND earlier.id < d.id
            AND earlier.finished_at IS NULL
        OFFSET 0
    )
"""
_OLDEST = f"""
    SELECT d.id FROM deliveries AS d
    WHERE d.channel = lane.channel AND {_IS_READY}
    ORDER BY d.id LIMIT lane.room
"""
_LEAST_TRIED = f"""
    SELECT d.id FROM deliveries AS d
    WHERE d.channel = lane.channel AND (d.attempts = 0 OR lane.may_retry) AND {_IS_READY}
    ORDER BY d.attempts, d.id LIMIT 1
"""
# Rows whose window has closed are at the head of the queue, so only the head is searched.
_OVERDUE = f"""
    SELECT d.id FROM deliveries AS d
    WHERE d.id = ANY(array(
        SELECT id FROM deliveries WHERE channel = lane.channel AND state = 'pending'
        ORDER BY id LIMIT lane.room
    )) AND d.queued_at <= lane.overdue AND {_IS_READY}
"""

_LEASE = """
    WITH chosen AS (
        SELECT picked.id
        FROM json_to_recordset(%(lanes)s) AS lane (
            channel text, room int, may_retry boolean, overdue timestamptz, too_old timestamptz
        ),
        LATERAL ({choice} FOR NO KEY UPDATE OF d SKIP LOCKED) AS picked
    ), leased AS (
        UPDATE deliveries SET lease_token = %(token)s, leased_until = %(until)s
        WHERE id = ANY(array(SELECT id FROM chosen))
        RETURNING id, channel, kind, attempts, queued_at, alert_id, event_id, job_id
    )
    SELECT array_to_json(array(
        SELECT json_build_array(
            d.id, d.channel, d.kind, d.attempts, d.queued_at,
            d.event_id, d.alert_id, a.started_at, a.fired_at, a.resolved_at, a.repeats,
            -- A message describes its own change, even if the alert has moved on since.
            CASE WHEN d.kind = 'fired' AND d.event_id IS DISTINCT FROM a.anchor_id
                THEN coalesce((SELECT body FROM events WHERE id = d.event_id), a.body)
                ELSE a.body
            END,
            CASE WHEN d.kind = 'approval' THEN (
                SELECT json_build_array(id, salt, expires_at, greatest(1, (
                    SELECT count(*) FROM approvals WHERE state = 'pending' AND expires_at > %(now)s
                )))
                FROM approvals WHERE id = d.job_id
            ) END
        )
        FROM leased AS d LEFT JOIN alerts AS a ON a.id = d.alert_id
        ORDER BY d.id
    ))::text
"""


def lease_due(
    tx: Transaction, rooms: Mapping[Channel, int], healths: Mapping[str, Health], now: datetime
) -> list[Lease]:
    """Up to `room` rows for each channel that is up. One that is down gets a probe at most."""
    up: list[dict[str, Any]] = []
    down: list[dict[str, Any]] = []
    probes: list[Lease] = []
    for channel, room in rooms.items():
        closed = now - channel.retry.window
        lane = {
            "channel": channel.name,
            "room": room,
            "overdue": closed,
            "too_old": closed - LAST_ATTEMPT_WITHIN,
        }
        health = healths.get(channel.name)
        if health is None or not health.is_down:
            up.append(lane)
            continue
        down.append(lane)
        if health.may_probe(now, with_retry=False):
            probes += _lease_probe(tx, lane, now)
    return probes + _lease(tx, _OLDEST, up, now) + _lease(tx, _OVERDUE, down, now)


def _lease_probe(tx: Transaction, lane: dict[str, Any], now: datetime) -> list[Lease]:
    # Under the row's lock, so that all workers together send one probe.
    this_channel = channel_health.c.channel == lane["channel"]
    locked = select(channel_health).where(this_channel).with_for_update(skip_locked=True)
    row = tx.execute(locked).first()
    if row is None or not (health := Health(**row._asdict())).may_probe(now, with_retry=False):
        return []
    may_retry = health.may_probe(now, with_retry=True)
    leases = _lease(tx, _LEAST_TRIED, [{**lane, "may_retry": may_retry}], now)
    for lease in leases:
        lease.is_probe = True
        tx.execute(update(channel_health).where(this_channel).values(probing_until=_until(now)))
    return leases


def _lease(tx: Transaction, choice: str, lanes: list[dict[str, Any]], now: datetime) -> list[Lease]:
    if not lanes:
        return []
    token = secrets.randbits(63)
    parameters = {
        "lanes": msgspec.json.encode(lanes).decode(),
        "token": token,
        "now": now,
        "until": _until(now),
    }
    messages = _decode(tx.execute_sql(_LEASE.format(choice=choice), parameters).scalar_one())
    return [Lease(message, token, tx.began + LEASE_SECONDS) for message in messages]


def _until(now: datetime) -> datetime:
    return now + timedelta(seconds=LEASE_SECONDS)
