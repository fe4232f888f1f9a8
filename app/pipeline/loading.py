"""Locks a batch's keys and reads their state, in one round trip."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec
import sqlalchemy
from sqlalchemy import func, select

from app.decide.model import Ids, Input, State
from app.decide.needs import inhibition_keys_needed
from app.domain.alerts.flapping import FlapState
from app.domain.alerts.model import Alert, Resolution, Watchdog
from app.domain.config.snapshot import Config
from app.domain.jobs.model import JobSummary
from app.domain.policies.inhibitors import Inhibitors
from app.pipeline.inhibitors import inhibitors_sql
from app.pipeline.locks import LOCK, lock_parameters
from app.pipeline.sightings import Sighting, add_to_state
from app.store.db import BY_INDEX_ONLY, Prepared, Transaction
from app.store.tables.alerts import ALERT_CONTENT, alerts, watchdogs
from app.store.tables.jobs import BEARS_ON_ALERT

_ALERT_COLUMNS = ", ".join(column.name for column in alerts.c if column.name not in ALERT_CONTENT)
_WATCHDOG_COLUMNS = ", ".join(column.name for column in watchdogs.c if column.name != "alarm")

# Separate from the locking statement: a statement sees only what was committed before it began.
_LOAD = Prepared(
    "load_batch",
    f"""
    SELECT json_build_object(
        'now', tocsin_now(),
        'revision', (SELECT revision FROM config_head),
        'event_ids', array(SELECT nextval('event_ids') FROM generate_series(1, %(count)s)),
        'alerts', array(
            SELECT found FROM (
                SELECT {_ALERT_COLUMNS} FROM alerts
                WHERE key = ANY(batch.keys) AND resolved_at IS NULL
            ) AS found
        ),
        'resolutions', array(SELECT found FROM resolutions AS found WHERE key = ANY(batch.keys)),
        'flaps', array(SELECT found FROM flaps AS found WHERE key = ANY(batch.keys)),
        'watchdogs', array(
            SELECT found FROM (
                SELECT {_WATCHDOG_COLUMNS} FROM watchdogs WHERE key = ANY(batch.keys)
            ) AS found
        ),
        'sightings', array(
            SELECT found FROM (
                SELECT key, alert_id, series, last_seen_at, coalesce(repeats, 0) AS repeats,
                    expires_at, anchor_at, forget_at
                FROM sightings WHERE key = ANY(batch.keys)
            ) AS found
        ),
        'jobs', array(
            SELECT found FROM (
                SELECT id, alert_key, alert_id, rule, state, verification, bar, person,
                    (SELECT expires_at FROM approvals WHERE approvals.id = jobs.id)
                FROM jobs WHERE alert_key = ANY(batch.keys) AND ({BEARS_ON_ALERT})
            ) AS found
        ),
        -- Each input can end at most one inhibitor, so one more than that is enough.
        'inhibitors', array(
            SELECT json_build_array(key, id, is_inhibited)
            FROM ({inhibitors_sql(limit="%(count)s + 1")}) AS found
        ),
        'silenced_counts', array(
            SELECT json_build_array(id, swallowed) FROM silences
            WHERE id = ANY(%(silences)s)
        )
    )::text
    FROM (SELECT string_to_array(%(keys)s, ',') AS keys OFFSET 0) AS batch
    """,
    keys="text",
    count="int",
    inhibition_keys="text[]",
    silences="bigint[]",
)


class _Stored(msgspec.Struct):
    now: datetime
    revision: int
    event_ids: list[int]
    alerts: list[Alert]
    resolutions: list[Resolution]
    flaps: list[FlapState]
    watchdogs: list[Watchdog]
    sightings: list[Sighting]
    jobs: list[JobSummary]
    inhibitors: list[tuple[str, int, bool]]
    silenced_counts: list[tuple[int, int]]


_decode = msgspec.json.Decoder(_Stored).decode


class Loaded:
    def __init__(self, stored_json: str) -> None:
        self._stored_json = stored_json
        stored = _decode(stored_json)
        self.now = stored.now
        self.revision = stored.revision
        self.event_ids = stored.event_ids
        self.sightings = {one.key: one for one in stored.sightings}
        # Without budgets: which ones are needed depends on the rest.
        self.state = _state_of(stored)

    def original_state(self) -> State:
        """A new copy of `state` as it was loaded."""
        return _state_of(_decode(self._stored_json))


def lock_and_load(tx: Transaction, config: Config, inputs: Sequence[Input]) -> Loaded:
    keys = {item.key for item in inputs}
    silences = {silence.id for item in inputs for silence in item.silences(config.silences)}
    silences |= config.episode_silences.ids_for(keys)
    parameters = {
        **lock_parameters(keys, silences),
        "keys": ",".join(keys),
        "inhibition_keys": list(inhibition_keys_needed(config, inputs)),
        "count": len(inputs),
    }
    sql = f"{BY_INDEX_ONLY} {tx.call_of(LOCK)}; {tx.call_of(_LOAD)}"
    return Loaded(tx.execute_sql(sql, parameters).scalar_one())


def reserve_ids(tx: Transaction, sequence: sqlalchemy.Sequence, wanted: Ids) -> Ids:
    """The ids that were reserved, and as many more as a decision found missing."""
    if not wanted.missing:
        return Ids(wanted.reserved)
    draw = select(sequence.next_value()).select_from(func.generate_series(1, wanted.missing))
    return Ids([*wanted.reserved, *tx.execute(draw).scalars()])


def _state_of(stored: _Stored) -> State:
    state = State(
        event_ids=Ids(stored.event_ids),
        alerts={alert.key: alert for alert in stored.alerts},
        resolutions={resolution.key: resolution for resolution in stored.resolutions},
        flaps={one.key: one for one in stored.flaps},
        watchdogs={watchdog.key: watchdog for watchdog in stored.watchdogs},
        inhibitors=Inhibitors(stored.inhibitors),
        silenced_counts=Counter(dict(stored.silenced_counts)),
    )
    add_to_state(state, stored.sightings)
    for job in stored.jobs:
        state.jobs.setdefault(job.alert_key, []).append(job)
    return state
