"""Reads outbox rows as messages, with what a channel needs in order to render them."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from app.domain.messages.model import Message
from app.store.db import Transaction
from app.store.flaps import is_resolve_held_sql

decode_messages = msgspec.json.Decoder(list[Message]).decode

ALERT_BODY = "coalesce(a.body, (SELECT body FROM events WHERE id = a.id))"

# To a person, a flapping condition is one alert, which fires until the flapping is over.
_LATEST_FLAP = """
    LEFT JOIN LATERAL (
        SELECT latest.id, latest.acknowledged_at FROM flaps, LATERAL (
            SELECT * FROM alerts WHERE id = flaps.alert_id OFFSET 0
        ) AS latest
        WHERE d.address IS NOT NULL AND flaps.key = a.key AND flaps.flap_id = a.flap_id OFFSET 0
    ) AS latest_flap ON true
"""


def messages_sql(rows: str, *, for_people_too: bool = False) -> str:
    """A JSON array of those rows, in no particular order. The fields are in `Message`'s order."""
    acknowledged_at, address, join = "a.acknowledged_at", "", ""
    is_held = is_resolve_held_sql("a", "d.channel")
    if for_people_too:
        address, join = ", d.address", _LATEST_FLAP
        is_held = f"CASE WHEN d.address IS NULL THEN {is_held} ELSE latest_flap.id IS NOT NULL END"
        acknowledged_at = (
            "CASE WHEN latest_flap.id IS NULL THEN a.acknowledged_at"
            " ELSE latest_flap.acknowledged_at END"
        )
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
                {acknowledged_at}, d.recipient, d.urgency, d.not_before, d.last_attempt_at,
                d.is_overdue, d.is_plain, d.is_summarised, a.recovery,
                CASE WHEN a.flap_id IS NOT NULL THEN (
                    SELECT started_at FROM alerts WHERE id = a.flap_id
                ) END,
                d.held_until, a.hold, a.evidence{address}
            )
            FROM {rows} AS d
            LEFT JOIN LATERAL (SELECT * FROM alerts WHERE id = d.alert_id OFFSET 0) AS a ON true
            {join}
            LEFT JOIN LATERAL (
                SELECT a.resolved_at, a.ending WHERE NOT {is_held}
            ) AS ended ON true
        ))::text
    """


def read_messages(tx: Transaction, ids: Sequence[int], now: datetime) -> list[Message]:
    rows = "(SELECT * FROM deliveries WHERE id = ANY(%(ids)s::bigint[]) OFFSET 0)"
    sql = messages_sql(rows, for_people_too=True)
    found = tx.execute_sql(sql, {"ids": list(ids), "now": now}).scalar_one()
    return in_order_of(ids, decode_messages(found))


def in_order_of(ids: Sequence[int], messages: Sequence[Message]) -> list[Message]:
    by_id = {message.id: message for message in messages}
    return [by_id[id] for id in dict.fromkeys(ids) if id in by_id]
