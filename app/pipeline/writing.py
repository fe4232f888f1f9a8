"""Writes a batch's changes with one set-based statement for each table, in one round trip."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from app.decide.model import Changes
from app.domain.alerts.flapping import FlapState
from app.pipeline.sightings import ChangedSightings
from app.store.db import Prepared, Transaction, insert_sql, looked_up_by, rows_sql, upsert_sql
from app.store.outbox import ENQUEUE, RELEASE_HELD, WITHDRAW_HELD
from app.store.tables.alerts import (
    ALERT_CONTENT,
    alerts,
    flaps,
    inhibitors,
    resolutions,
    rule_fires,
    sightings,
    watchdogs,
)
from app.store.tables.events import events
from app.store.tables.silences import silenced_alerts

_encode = msgspec.json.Encoder().encode


_EVENT_FIELDS = ", ".join(column.name for column in events.c if column.name != "body")
_ALERT_CONSTANTS = {"id", "key", "source", "started_at", "sender_started_at", "fired_at"}
_ALERT_VARIABLES = [
    column.name for column in alerts.c if column.name not in (*_ALERT_CONSTANTS, *ALERT_CONTENT)
]
_SIGHTING_VARIABLES = [column.name for column in sightings.c if not column.primary_key]


def _delete_others_sql(table: str, column: str, parameter: str) -> str:
    """The parameter has, by alert, the values that stay. A row that stays is not written again."""
    return f"""
        DELETE FROM {table} USING jsonb_each(%({parameter})s::jsonb) AS kept
        WHERE {looked_up_by("alert_id", "kept.key::bigint")}
            AND NOT kept.value @> to_jsonb({column})
    """


# The order matters: an ended alert must free its key before the next alert takes it.
_STATEMENTS = {
    # Bodies are sent separately, one per line. Inside the rows' JSON they would be parsed 3 times.
    "events": f"""
        INSERT INTO events ({_EVENT_FIELDS}, body)
        SELECT {_EVENT_FIELDS}, nullif(string_to_table, '')::json
        FROM ROWS FROM ({rows_sql(events, "events")}, string_to_table(%(bodies)s, chr(10)))
    """,
    "changed": f"""
        UPDATE alerts
        SET {", ".join(f"{name} = new.{name}" for name in _ALERT_VARIABLES)},
            {", ".join(f"{name} = coalesce(new.{name}, alerts.{name})" for name in ALERT_CONTENT)}
        FROM {rows_sql(alerts, "changed")} AS new WHERE {looked_up_by("alerts.id", "new.id")}
    """,
    "opened": insert_sql(alerts, "opened"),
    "resolutions": upsert_sql(resolutions, "resolutions"),
    "flaps": upsert_sql(flaps, "flaps"),
    # Not an upsert, which would also write a lock on each row to the log.
    "sightings": f"""
        UPDATE sightings SET {", ".join(f"{name} = new.{name}" for name in _SIGHTING_VARIABLES)}
        FROM {rows_sql(sightings, "sightings")} AS new
        WHERE {looked_up_by("sightings.key", "new.key")}
    """,
    "new_sightings": upsert_sql(sightings, "new_sightings"),
    "watchdogs": upsert_sql(watchdogs, "watchdogs"),
    "former_inhibitors": _delete_others_sql("inhibitors", "token", "former_inhibitors"),
    "inhibitors": f"{insert_sql(inhibitors, 'inhibitors')} ON CONFLICT DO NOTHING",
    # An ended silence keeps its alerts until their channels have been reminded.
    "formerly_silenced": f"""
        {_delete_others_sql("silenced_alerts", "silence_id", "formerly_silenced")}
        AND (SELECT expires_at FROM silences WHERE id = silence_id) > %(now)s
    """,
    "silenced": f"{insert_sql(silenced_alerts, 'silenced')} ON CONFLICT DO NOTHING",
    "fires": insert_sql(rule_fires, "fires"),
    "deliveries": ENQUEUE,
    "released": RELEASE_HELD,
    "never_paged": WITHDRAW_HELD,
    "silenced_counts": f"""
        UPDATE silences SET swallowed = swallowed + added.value::bigint
        FROM json_each_text(%(silenced_counts)s) AS added
        WHERE {looked_up_by("id", "added.key::bigint")}
    """,
    # A large request is committed in several batches, and each has the same raw body.
    "raw_bodies": """
        INSERT INTO raw_bodies
        SELECT key::uuid, %(now)s, decode(value, 'base64') FROM json_each_text(%(raw_bodies)s)
        ON CONFLICT DO NOTHING
    """,
}
_EXTRA_PARAMETERS = {"events": {"bodies": "text"}}
_PREPARED = {
    name: Prepared(
        f"write_{name}", sql, **{name: "json"}, now="timestamptz", **_EXTRA_PARAMETERS.get(name, {})
    )
    for name, sql in _STATEMENTS.items()
}


def write(tx: Transaction, changes: Changes, sighted: ChangedSightings, now: datetime) -> None:
    batches: dict[str, object] = {
        "events": changes.events,
        "changed": list(changes.changed.values()),
        "opened": list(changes.opened.values()),
        "resolutions": list(changes.resolutions.values()),
        "flaps": [_without_content(one) for one in changes.flaps.values()],
        "sightings": sighted.existing,
        "new_sightings": sighted.maybe_new,
        "watchdogs": list(changes.watchdogs.values()),
        "former_inhibitors": {
            alert_id: list(keys)
            for alert_id, keys in changes.inhibition_keys.items()
            if alert_id not in changes.opened
        },
        "inhibitors": [
            {"token": key, "alert_id": alert_id, "inhibition": inhibition}
            for alert_id, keys in changes.inhibition_keys.items()
            for key, inhibition in keys.items()
        ],
        "formerly_silenced": {
            alert_id: ids
            for alert_id, ids in changes.matching_silences.items()
            if alert_id not in changes.opened
        },
        "silenced": [
            {"silence_id": silence_id, "alert_id": alert_id}
            for alert_id, silence_ids in changes.matching_silences.items()
            for silence_id in silence_ids
        ],
        "fires": changes.fires,
        "deliveries": changes.deliveries,
        "released": changes.released,
        "never_paged": changes.never_paged,
        "silenced_counts": dict(changes.silenced_counts),
        "raw_bodies": {raw.id: raw.packed for raw in changes.raw_bodies.values()},
    }
    parameters = {name: _encode(rows).decode() for name, rows in batches.items() if rows}
    if parameters:
        sql = ";".join(tx.call_of(one) for name, one in _PREPARED.items() if name in parameters)
        bodies = b"\n".join(changes.bodies.values()).decode()
        tx.execute_sql(sql, {**parameters, "bodies": bodies, "now": now})


def _without_content(state: FlapState) -> FlapState:
    if state.ended_alert is None:
        return state
    return replace(state, ended_alert=replace(state.ended_alert, **dict.fromkeys(ALERT_CONTENT)))
