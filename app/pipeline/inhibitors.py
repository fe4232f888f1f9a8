"""Finds the firing alerts that have an inhibition key, and so may inhibit other alerts."""

from collections.abc import Collection

from app.domain.events.model import Event
from app.domain.policies.inhibition import InhibitionSet
from app.domain.policies.inhibitors import Inhibitor, Inhibitors
from app.store.db import Transaction


def inhibitors_sql(limit: str) -> str:
    """The oldest `limit` alerts for each of `%(inhibition_keys)s`, as `Inhibitors` takes them."""
    # BETWEEN, ORDER BY and OFFSET 0 force one index lookup for each key and for each alert,
    # even when the planner's statistics are out of date.
    return f"""
        SELECT wanted.key, inhibitor.id, inhibitor.inhibited_by IS NOT NULL AS is_inhibited
        FROM unnest(%(inhibition_keys)s::text[]) AS wanted (key), LATERAL (
            SELECT found.id, found.inhibited_by
            FROM inhibitors, LATERAL (
                SELECT id, state, inhibited_by FROM alerts WHERE id = alert_id OFFSET 0
            ) AS found
            WHERE token BETWEEN wanted.key AND wanted.key AND found.state = 'firing'
            ORDER BY token, alert_id LIMIT {limit}
        ) AS inhibitor
    """


def read_inhibitors(
    tx: Transaction, keys: Collection[str], most_per_key: int | None = None
) -> list[tuple[str, int, bool]]:
    """Each row is a key, an alert that has it, and whether that alert is itself inhibited."""
    parameters = {"inhibition_keys": list(keys), "limit": most_per_key}
    rows = tx.execute_sql(inhibitors_sql("%(limit)s"), parameters)
    return [(key, alert_id, is_inhibited) for key, alert_id, is_inhibited in rows]


def current_inhibitor(
    tx: Transaction, inhibitions: InhibitionSet, event: Event, alert_id: int
) -> Inhibitor | None:
    """What inhibits the alert now. Its own row shows that only after it is next decided."""
    if not (keys := inhibitions.keys_as_target(event)):
        return None
    return Inhibitors(read_inhibitors(tx, keys)).find(inhibitions, event, alert_id)
