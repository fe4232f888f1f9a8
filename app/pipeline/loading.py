"""Locks a batch's keys and reads their state, in one round trip."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain

import msgspec
import sqlalchemy

from app.decide.core import accounts_needed, inhibition_keys_needed
from app.decide.model import Input, State
from app.decide.series import prometheus_source_of
from app.domain.alerts.model import Alert, Resolution, Watchdog
from app.domain.alerts.series import SeriesSet
from app.domain.config.snapshot import Config
from app.domain.jobs.model import JobSummary
from app.domain.policies.inhibitors import Inhibitors
from app.pipeline.budgets import StoredBudgets
from app.pipeline.locks import LOCK, lock_parameters
from app.store.db import BY_INDEX_ONLY, Prepared, Transaction
from app.store.tables.alerts import alerts, watchdogs
from app.store.tables.events import event_ids
from app.store.tables.jobs import BEARS_ON_ALERT, job_ids

_ALERT_COLUMNS = ", ".join(column.name for column in alerts.c if column.name != "body")
_WATCHDOG_COLUMNS = ", ".join(column.name for column in watchdogs.c if column.name != "alarm")

# A statement of its own, because a statement sees only what was committed when it began.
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
        'watchdogs', array(
            SELECT found FROM (
                SELECT {_WATCHDOG_COLUMNS} FROM watchdogs WHERE key = ANY(batch.keys)
            ) AS found
        ),
        'series', array(
            SELECT found FROM sender_series AS found
            WHERE key = ANY(string_to_array(%(series_keys)s, ','))
        ),
        'jobs', array(
            SELECT found FROM (
                SELECT id, alert_key, alert_id, rule, state, verification, bar, person,
                    (SELECT expires_at FROM approvals WHERE approvals.id = jobs.id)
                FROM jobs WHERE alert_key = ANY(batch.keys) AND ({BEARS_ON_ALERT})
            ) AS found
        ),
        -- This batch can end only so many of a token's holders. Each lookup stands alone and in
        -- the order of its own index, which leaves the planner no choice to get wrong.
        'holders', array(
            SELECT json_build_array(wanted.token, holder.id, holder.inhibited_by IS NOT NULL)
            FROM unnest(%(tokens)s) AS wanted (token), LATERAL (
                SELECT found.id, found.inhibited_by
                FROM inhibitors, LATERAL (
                    SELECT id, state, inhibited_by FROM alerts WHERE id = alert_id OFFSET 0
                ) AS found
                WHERE token BETWEEN wanted.token AND wanted.token AND found.state = 'firing'
                ORDER BY token, alert_id LIMIT %(count)s + 1
            ) AS holder
        ),
        'swallowed', array(
            SELECT json_build_array(id, swallowed) FROM silences
            WHERE id = ANY(%(silences)s)
        )
    )::text
    FROM (SELECT string_to_array(%(keys)s, ',') AS keys OFFSET 0) AS batch
    """,
    keys="text",
    series_keys="text",
    count="int",
    tokens="text[]",
    silences="bigint[]",
)


class _Stored(msgspec.Struct):
    now: datetime
    revision: int
    event_ids: list[int]
    alerts: list[Alert]
    resolutions: list[Resolution]
    watchdogs: list[Watchdog]
    series: list[SeriesSet]
    jobs: list[JobSummary]
    holders: list[tuple[str, int, bool]]
    swallowed: list[tuple[int, int]]


_decode = msgspec.json.Decoder(_Stored).decode


@dataclass(frozen=True)
class Loaded:
    state: State
    budgets: StoredBudgets
    now: datetime
    revision: int


def lock_and_load(tx: Transaction, config: Config, inputs: Sequence[Input]) -> Loaded:
    keys = {item.key for item in inputs}
    silences = {silence.id for item in inputs for silence in item.silences(config.silences)}
    parameters = {
        **lock_parameters(keys, silences),
        "keys": ",".join(keys),
        "series_keys": ",".join(item.key for item in inputs if prometheus_source_of(config, item)),
        "tokens": list(inhibition_keys_needed(config, inputs)),
        "count": len(inputs),
    }
    sql = f"{BY_INDEX_ONLY} {tx.call_of(LOCK)}; {tx.call_of(_LOAD)}"
    stored = _decode(tx.execute_sql(sql, parameters).scalar_one())
    budgets = StoredBudgets(tx, partial(accounts_needed, config, inputs), stored.event_ids)
    state = State(
        event_ids=chain(stored.event_ids, _drawn_from(tx, event_ids)),
        job_ids=_drawn_from(tx, job_ids),
        alerts={alert.key: alert for alert in stored.alerts},
        resolutions={resolution.key: resolution for resolution in stored.resolutions},
        watchdogs={watchdog.key: watchdog for watchdog in stored.watchdogs},
        series={one.key: one for one in stored.series},
        budgets=budgets,
        holders=Inhibitors(stored.holders),
        swallowed=Counter(dict(stored.swallowed)),
    )
    for note in stored.jobs:
        state.jobs.setdefault(note.alert_key, []).append(note)
    return Loaded(state, budgets, stored.now, stored.revision)


def _drawn_from(tx: Transaction, sequence: sqlalchemy.Sequence) -> Iterator[int]:
    """Ids drawn under the locks, so that their order is the order of the decisions."""
    while True:
        yield tx.execute(sqlalchemy.select(sequence.next_value())).scalar_one()
