"""Claims due rows for one worker. Any number of workers may do so at once."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import select, update

from app.channels.model import Channel
from app.db import Prepared, Transaction
from app.outbox.health import Health
from app.outbox.model import Lease, Message
from app.outbox.retry import LAST_ATTEMPT_WITHIN
from app.outbox.tables import channel_health

LEASE_SECONDS = 15
# In bytes of alerts. The rest of such a group goes in the next message.
LARGEST_GROUP = 16 * 1024 * 1024

_decode = msgspec.json.Decoder(list[Message]).decode

_BODY = "coalesce(a.body, (SELECT body FROM events WHERE id = a.id))"

# Due, not leased, first in line for its key, and not in a group that is held.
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
    AND (d.group_key IS NULL OR NOT EXISTS (
        SELECT FROM group_holds AS hold
        WHERE hold.channel = d.channel AND hold.group_key = d.group_key
            AND hold.held_until > %(now)s
        OFFSET 0
    ))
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

# Once one row of a group is due, the rest go with it. Rows of one alert stay in order.
_REST_OF_GROUP = f"""
    SELECT d.id FROM deliveries AS d WHERE d.id = ANY(array(
        SELECT id FROM (
            SELECT rest.id, sum(octet_length({_BODY}::text)) OVER (ORDER BY rest.id) AS bytes
            FROM deliveries AS rest LEFT JOIN alerts AS a ON a.id = rest.alert_id
            WHERE rest.channel = lane.channel AND rest.group_key = lane.group_key
                AND rest.finished_at IS NULL
                AND (rest.leased_until IS NULL OR rest.leased_until <= %(now)s)
                AND NOT EXISTS (
                    SELECT FROM deliveries AS earlier
                    WHERE earlier.key = rest.key AND earlier.channel = rest.channel
                        AND earlier.id < rest.id AND earlier.finished_at IS NULL
                        AND earlier.group_key IS DISTINCT FROM rest.group_key
                    OFFSET 0
                )
            ORDER BY rest.id LIMIT lane.room
        ) AS sized WHERE bytes <= {LARGEST_GROUP}
    ))
"""

_LEASE = f"""
    WITH chosen AS (
        SELECT picked.id
        FROM json_to_recordset(%(lanes)s) AS lane (
            channel text, room int, may_retry boolean, overdue timestamptz, too_old timestamptz,
            group_key text
        ),
        LATERAL ({{choice}} FOR NO KEY UPDATE OF d SKIP LOCKED) AS picked
    ), leased AS (
        UPDATE deliveries SET lease_token = %(token)s, leased_until = %(until)s
        WHERE id = ANY(array(SELECT id FROM chosen))
        RETURNING id, channel, kind, key, attempts, queued_at, group_key, note, alert_id, event_id,
            job_id
    )
    SELECT array_to_json(array(
        SELECT json_build_array(
            d.id, d.channel, d.kind, d.key, d.attempts, d.queued_at, d.group_key, d.note,
            d.event_id, d.alert_id, a.started_at, a.fired_at, a.resolved_at, a.ending, a.repeats,
            -- A message describes its own change, even if the alert has moved on since.
            CASE WHEN d.kind = 'fired' AND d.event_id IS DISTINCT FROM a.anchor_id
                THEN coalesce((SELECT body FROM events WHERE id = d.event_id), {_BODY})
                ELSE {_BODY}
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


def _prepared(name: str, choice: str) -> Prepared:
    types = {"lanes": "json", "token": "bigint", "now": "timestamptz", "until": "timestamptz"}
    return Prepared(f"lease_{name}", _LEASE.format(choice=choice), **types)


_LEASE_OLDEST = _prepared("oldest", _OLDEST)
_LEASE_LEAST_TRIED = _prepared("least_tried", _LEAST_TRIED)
_LEASE_OVERDUE = _prepared("overdue", _OVERDUE)
_LEASE_REST_OF_GROUP = _prepared("rest_of_group", _REST_OF_GROUP)

# A channel, and how many more messages this worker can take on for it.
Rooms = Sequence[tuple[Channel, int]]


def lease_due(
    tx: Transaction, rooms: Rooms, healths: Mapping[str, Health], now: datetime
) -> list[Lease]:
    """Up to `room` rows for each channel that is up. One that is down gets a probe at most."""
    up: list[dict[str, Any]] = []
    down: list[dict[str, Any]] = []
    probes: list[Lease] = []
    for channel, room in rooms:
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
    return probes + _lease(tx, _LEASE_OLDEST, up, now) + _lease(tx, _LEASE_OVERDUE, down, now)


def _lease_probe(tx: Transaction, lane: dict[str, Any], now: datetime) -> list[Lease]:
    # Under the row's lock, so that all workers together send one probe.
    this_channel = channel_health.c.channel == lane["channel"]
    locked = select(channel_health).where(this_channel).with_for_update(skip_locked=True)
    row = tx.execute(locked).first()
    if row is None or not (health := Health(**row._asdict())).may_probe(now, with_retry=False):
        return []
    may_retry = health.may_probe(now, with_retry=True)
    leases = _lease(tx, _LEASE_LEAST_TRIED, [{**lane, "may_retry": may_retry}], now)
    for lease in leases:
        lease.is_probe = True
        tx.execute(update(channel_health).where(this_channel).values(probing_until=lease_end(now)))
    return leases


def lease_rest_of_group(tx: Transaction, lease: Lease, room: int, now: datetime) -> list[Message]:
    lane = {"channel": lease.first.channel, "group_key": lease.first.group_key, "room": room}
    return _claim(tx, _LEASE_REST_OF_GROUP, [lane], lease.token, now)


def _lease(
    tx: Transaction, choice: Prepared, lanes: list[dict[str, Any]], now: datetime
) -> list[Lease]:
    if not lanes:
        return []
    token = secrets.randbits(63)
    messages = _claim(tx, choice, lanes, token, now)
    return [Lease([message], token, tx.began + LEASE_SECONDS) for message in messages]


def _claim(
    tx: Transaction, choice: Prepared, lanes: list[dict[str, Any]], token: int, now: datetime
) -> list[Message]:
    parameters = {
        "lanes": msgspec.json.encode(lanes).decode(),
        "token": token,
        "now": now,
        "until": lease_end(now),
    }
    return _decode(tx.execute_sql(tx.call_of(choice), parameters).scalar_one())


def lease_end(now: datetime) -> datetime:
    return now + timedelta(seconds=LEASE_SECONDS)
