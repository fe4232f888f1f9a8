"""Which alerts each thread is about, and how they stand now."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, and_, select, update

from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS
from app.domain.config.snapshot import Config
from app.domain.messages.model import DeliveryKind, Message, NewDelivery, Urgency
from app.domain.threads import ThreadAlert
from app.store.db import Transaction, upsert
from app.store.flaps import ended_flaps_sql, is_resolve_held_sql
from app.store.outbox import enqueue
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.tables.chat import thread_alerts
from app.store.tables.silences import silenced_alerts

# After this, a group's new alerts begin a new thread: the old one is far up in the room.
JOINED_FOR = timedelta(days=1)

# To a person, the flaps of a condition are one alert, so a thread follows the latest.
_ALERTS_OF_THREAD = f"""
    (
        SELECT * FROM thread_alerts WHERE channel = %(channel)s AND thread = %(thread)s OFFSET 0
    ) AS own,
    LATERAL (SELECT id, key, flap_id FROM alerts WHERE id = own.alert_id OFFSET 0) AS told,
    LATERAL (
        SELECT * FROM alerts WHERE id = CASE WHEN told.flap_id IS NULL THEN told.id ELSE coalesce(
            (
                SELECT id FROM alerts
                WHERE key = told.key AND resolved_at IS NULL AND flap_id = told.flap_id
            ),
            (SELECT max(id) FROM {ended_flaps_sql("told")} AS flap),
            told.id
        ) END OFFSET 0
    ) AS a,
    LATERAL (
        SELECT a.resolved_at IS NULL OR {is_resolve_held_sql("a", "%(channel)s")} AS fires
    ) AS seen
"""
_FIRES = f"SELECT EXISTS (SELECT FROM {_ALERTS_OF_THREAD} WHERE seen.fires)"
_FIRING_IDS = f"""
    SELECT a.id FROM {_ALERTS_OF_THREAD} WHERE seen.fires AND told.id <= %(newest)s ORDER BY a.id
"""
# The fields are in `ThreadAlert`'s order.
_READ_ALERTS = f"""
    SELECT array_to_json(array(
        SELECT json_build_array(
            a.key, a.id, coalesce(a.body, (SELECT body FROM events WHERE id = a.id)), a.started_at,
            CASE WHEN NOT seen.fires THEN a.resolved_at END,
            CASE WHEN NOT seen.fires THEN a.ending END,
            a.recovery, own.note, own.page_id,
            CASE WHEN a.acknowledged_at > %(lapsed_at)s OR NOT seen.fires
                THEN a.acknowledged_by
            END,
            (
                SELECT json_build_array(created_by, expires_at)
                FROM (SELECT * FROM silenced_alerts WHERE alert_id = a.id OFFSET 0) AS covered,
                    LATERAL (SELECT * FROM silences WHERE id = silence_id OFFSET 0) AS silence
                WHERE starts_at <= %(now)s AND expires_at > %(now)s
                ORDER BY expires_at DESC LIMIT 1
            )
        )
        FROM {_ALERTS_OF_THREAD} ORDER BY seen.fires DESC, a.id DESC LIMIT %(most)s
    ))::text
"""
_AWAITING_RESOLVE = """
    SELECT own.thread, own.key, own.is_gone FROM unnest(%(keys)s::text[]) AS wanted (key), LATERAL (
        SELECT * FROM thread_alerts WHERE key = wanted.key OFFSET 0
    ) AS own
    WHERE channel = %(channel)s AND room = %(room)s AND NOT is_resolved
    ORDER BY posted_at, thread
"""
_NEWEST_OF_GROUP = """
    SELECT thread FROM (
        SELECT * FROM thread_alerts WHERE group_key = %(group)s AND posted_at > %(since)s
        ORDER BY posted_at DESC OFFSET 0
    ) AS of_group
    WHERE channel = %(channel)s AND room = %(room)s AND NOT is_gone LIMIT 1
"""
# The channel is hidden from the planner, which could otherwise read all of the channel's rows.
_NOTE_RESOLVED = """
    UPDATE thread_alerts SET is_resolved = true
    WHERE key = ANY(%(keys)s::text[]) AND channel || '' = %(channel)s AND room = %(room)s
"""
_SHOWING = """
    SELECT DISTINCT own.channel, own.thread
    FROM (SELECT key FROM alerts WHERE id = ANY(%(ids)s::bigint[]) OFFSET 0) AS a,
        LATERAL (SELECT * FROM thread_alerts WHERE key = a.key OFFSET 0) AS own
    WHERE own.channel = ANY(%(channels)s::text[]) AND NOT is_resolved AND NOT is_gone
    ORDER BY own.channel, own.thread
"""

_decode_alerts = msgspec.json.Decoder(list[ThreadAlert]).decode


class Place(NamedTuple):
    """A thread in which a condition appears."""

    thread: str
    key: str
    is_gone: bool


def places_of(tx: Transaction, channel: str, room: str, keys: Iterable[str]) -> list[Place]:
    """The threads that have not yet been told that these conditions ended, oldest first."""
    wanted = {"channel": channel, "room": room, "keys": list(set(keys))}
    return [Place(*row) for row in tx.execute_sql(_AWAITING_RESOLVE, wanted)]


def recent_thread_of(
    tx: Transaction, channel: str, room: str, group: str, now: datetime
) -> str | None:
    wanted = {"channel": channel, "room": room, "group": group, "since": now - JOINED_FOR}
    thread: str | None = tx.execute_sql(_NEWEST_OF_GROUP, wanted).scalar()
    return thread


def has_firing(tx: Transaction, channel: str, thread: str) -> bool:
    return bool(tx.execute_sql(_FIRES, {"channel": channel, "thread": thread}).scalar())


def firing_ids(tx: Transaction, channel: str, thread: str, newest_id: int) -> list[int]:
    """Its alerts that still fire, without those that joined it after `newest_id`."""
    wanted = {"channel": channel, "thread": thread, "newest": newest_id}
    return list(tx.execute_sql(_FIRING_IDS, wanted).scalars())


def read_alerts(
    tx: Transaction, channel: str, thread: str, most: int, now: datetime
) -> list[ThreadAlert]:
    wanted = {"channel": channel, "thread": thread, "most": most}
    times = {"now": now, "lapsed_at": now - ACKNOWLEDGEMENT_LASTS}
    return _decode_alerts(tx.execute_sql(_READ_ALERTS, {**wanted, **times}).scalar_one())


def is_gone(tx: Transaction, channel: str, thread: str) -> bool:
    query = select(thread_alerts.c.is_gone).where(_of(channel, thread)).limit(1)
    return bool(tx.execute(query).scalar())


def add_alerts(
    tx: Transaction, thread: str, room: str, messages: Sequence[Message], now: datetime
) -> None:
    channel = messages[0].channel
    began = select(thread_alerts.c.posted_at).where(_of(channel, thread)).limit(1)
    shared = {"channel": channel, "thread": thread, "room": room, "is_gone": False}
    posted_at = tx.execute(began).scalar() or now
    rows = [
        {
            **shared,
            "key": message.key,
            "alert_id": message.alert_id,
            "group_key": message.group_key,
            "note": message.note,
            "page_id": message.page_id,
            "posted_at": posted_at,
            "is_resolved": False,
        }
        for message in messages
    ]
    upsert(tx, thread_alerts, rows)


def note_resolved(tx: Transaction, channel: str, room: str, keys: Sequence[str]) -> None:
    if keys:
        tx.execute_sql(_NOTE_RESOLVED, {"channel": channel, "room": room, "keys": list(keys)})


def note_gone(tx: Transaction, channel: str, thread: str) -> None:
    tx.execute(update(thread_alerts).where(_of(channel, thread)).values(is_gone=True))


def move_thread(tx: Transaction, channel: str, old: str, new: str) -> None:
    tx.execute(update(thread_alerts).where(_of(channel, old)).values(thread=new, is_gone=False))


def queue_edits(
    tx: Transaction, channel: str, threads: Iterable[str], urgency: Urgency = Urgency.LOW
) -> None:
    """The thread is the row's key, so that one thread's edits never overtake each other."""
    edits = [NewDelivery(channel, DeliveryKind.EDIT, one, urgency=urgency) for one in threads]
    if edits:
        enqueue(tx, edits)


def show_change(work: UnitOfWork, config: Config, alert_ids: Sequence[int]) -> None:
    """Edits the messages that show these alerts, after a change that sends no news of its own."""
    channels = [name for name, one in config.enabled_channels.items() if one.keeps_threads]
    if not channels or not alert_ids:
        return
    showing = work.execute_sql(_SHOWING, {"ids": list(alert_ids), "channels": channels}).all()
    for channel, rows in groupby(showing, key=itemgetter(0)):
        queue_edits(work, channel, [thread for _, thread in rows])
        work.wake(WorkerTask.DELIVERIES)


def show_silence(work: UnitOfWork, config: Config, silence_id: int) -> None:
    covered = select(silenced_alerts.c.alert_id).where(silenced_alerts.c.silence_id == silence_id)
    show_change(work, config, work.execute(covered).scalars().all())


def _of(channel: str, thread: str) -> ColumnElement[bool]:
    return and_(thread_alerts.c.channel == channel, thread_alerts.c.thread == thread)
