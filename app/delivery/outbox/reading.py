"""Reads outbox rows as messages, with what a channel needs in order to render them."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from app.domain.messages.model import Message
from app.store.db import Transaction
from app.store.flaps import is_resolve_held_sql

decode_messages = msgspec.json.Decoder(list[Message]).decode

ALERT_BODY = "coalesce(a.body, (SELECT body FROM events WHERE id = a.id))"


def messages_sql(rows: str) -> str:
    """A JSON array of those rows, in no particular order. The fields are in `Message`'s order."""
    return f"""
        SELECT array_to_json(array(
            SELECT json_build_array(
                d.id, d.channel, d.kind, d.key, d.attempts, d.queued_at, d.group_key, d.note,
                d.event_id, d.alert_id, a.started_at, a.fired_at, ended.resolved_at, ended.ending,
                a.repeats,
                -- A message describes its own change, even if the alert has moved on since.
                CASE WHEN d.kind = 'fired' AND d.event_id IS DISTINCT FROM a.anchor_id
                    THEN coalesce((SELECT body FROM events WHERE id = d.event_id), {ALERT_BODY})
                    ELSE {ALERT_BODY}
                END,
                CASE WHEN d.kind = 'approval' THEN (
                    SELECT json_build_array(id, salt, expires_at, greatest(1, (
                        SELECT count(*) FROM approvals
                        WHERE state = 'pending' AND expires_at > %(now)s
                    )))
                    FROM approvals WHERE id = d.job_id
                ) END,
                a.acknowledged_at, d.recipient, d.urgency, d.not_before, d.last_attempt_at,
                d.is_overdue, d.is_plain, d.is_summarised, a.recovery
            )
            FROM {rows} AS d
            LEFT JOIN LATERAL (SELECT * FROM alerts WHERE id = d.alert_id OFFSET 0) AS a ON true
            LEFT JOIN LATERAL (
                SELECT a.resolved_at, a.ending WHERE NOT {is_resolve_held_sql("a", "d.channel")}
            ) AS ended ON true
        ))::text
    """


def read_messages(tx: Transaction, ids: Sequence[int], now: datetime) -> list[Message]:
    rows = "(SELECT * FROM deliveries WHERE id = ANY(%(ids)s::bigint[]) OFFSET 0)"
    found = tx.execute_sql(messages_sql(rows), {"ids": list(ids), "now": now}).scalar_one()
    return in_order_of(ids, decode_messages(found))


def in_order_of(ids: Sequence[int], messages: Sequence[Message]) -> list[Message]:
    by_id = {message.id: message for message in messages}
    return [by_id[id] for id in dict.fromkeys(ids) if id in by_id]
