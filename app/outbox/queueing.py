"""Adds rows to the outbox, in the transaction of the change that they announce."""

from collections.abc import Sequence

import msgspec

from app.db import Transaction
from app.outbox.model import NewDelivery

ENQUEUE = """
    INSERT INTO deliveries (
        channel, kind, key, group_key, alert_id, event_id, job_id, note,
        state, attempts, created_at, queued_at, not_before
    )
    SELECT channel, kind, key, group_key, alert_id, event_id, job_id, note,
        'pending', 0, %(now)s, %(now)s, coalesce(not_before, %(now)s)
    FROM json_to_recordset(%(deliveries)s) AS new (
        channel text, kind text, key text, group_key text, alert_id bigint, event_id bigint,
        job_id bigint, not_before timestamptz, note text
    )
"""


def enqueue(tx: Transaction, new: Sequence[NewDelivery]) -> list[int]:
    parameters = {"deliveries": msgspec.json.encode(new).decode(), "now": tx.now()}
    return list(tx.execute_sql(f"{ENQUEUE} RETURNING id", parameters).scalars())
