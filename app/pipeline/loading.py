"""Locks a batch's keys and reads their state, in one round trip."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

import msgspec
import sqlalchemy

from app.alerts.model import Alert, Resolution, Watchdog
from app.alerts.tables import alerts, watchdogs
from app.config.snapshot import Config
from app.db import BY_INDEX_ONLY, Prepared, Transaction
from app.events.tables import event_ids
from app.inhibitions.holders import Holders
from app.jobs.model import JobNote
from app.jobs.tables import BEARS_ON_ALERT, job_ids
from app.pipeline.decide import accounts_needed, tokens_needed
from app.pipeline.model import Input, State
from app.rules.guardrails import Budget

_ALERT_COLUMNS = ", ".join(column.name for column in alerts.c if column.name != "body")
_WATCHDOG_COLUMNS = ", ".join(column.name for column in watchdogs.c if column.name != "alarm")

# One sorted list covers everything that a batch touches, so batches cannot deadlock.
_LOCK = Prepared(
    "lock_batch",
    """
    SELECT count(pg_advisory_xact_lock(lock)) FROM (
        SELECT hashtextextended(name, 0) AS lock FROM (
            SELECT string_to_table(%(locks)s, ',')
            UNION ALL
            -- No lock is waited for this long, so a later silence cannot begin meanwhile.
            SELECT 'silence ' || id FROM silences
            WHERE id = ANY(%(silences)s) AND starts_at < tocsin_now() + interval '1 minute'
                AND expires_at > tocsin_now()
        ) AS names (name)
        ORDER BY lock
    ) AS sorted
    """,
    locks="text",
    silences="bigint[]",
)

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
        'jobs', array(
            SELECT found FROM (
                SELECT id, alert_key, alert_id, rule, state, verification, bar,
                    (SELECT expires_at FROM approvals WHERE approvals.id = jobs.id)
                FROM jobs WHERE alert_key = ANY(batch.keys) AND ({BEARS_ON_ALERT})
            ) AS found
        ),
        -- Each account's last fire, and those that its cap could ask about during this batch.
        'fires', array(
            SELECT json_build_array(fire.account, fire.number, fire.fired_at)
            FROM json_each_text(%(accounts)s) AS wanted (account, reach),
            LATERAL (
                SELECT max(number) AS number FROM rule_fires WHERE account = wanted.account
            ) AS last,
            LATERAL (
                SELECT * FROM rule_fires WHERE account = wanted.account AND number = last.number
                UNION ALL
                SELECT * FROM rule_fires WHERE account = wanted.account
                    AND number > last.number - wanted.reach::bigint
                    AND number <= last.number - wanted.reach::bigint + %(count)s + 1
            ) AS fire
        ),
        -- This batch can end only so many of a token's holders.
        'holders', array(
            SELECT json_build_array(token, holder.id, holder.inhibited_by IS NOT NULL)
            FROM unnest(%(tokens)s) AS wanted (token), LATERAL (
                SELECT alerts.id, alerts.inhibited_by
                FROM inhibitors JOIN alerts ON alerts.id = inhibitors.alert_id
                WHERE inhibitors.token = wanted.token AND alerts.state = 'firing'
                ORDER BY inhibitors.alert_id LIMIT %(count)s + 1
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
    count="int",
    accounts="json",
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
    jobs: list[JobNote]
    fires: list[tuple[str, int, datetime]]
    holders: list[tuple[str, int, bool]]
    swallowed: list[tuple[int, int]]


_decode = msgspec.json.Decoder(_Stored).decode


@dataclass(frozen=True)
class Loaded:
    state: State
    now: datetime
    revision: int


def lock_and_load(tx: Transaction, config: Config, inputs: Sequence[Input]) -> Loaded:
    accounts = accounts_needed(config, inputs)
    keys = {item.key for item in inputs}
    silences = {silence.id for item in inputs for silence in item.silences(config.silences)}
    parameters = {
        "locks": ",".join([*keys, *accounts]),
        "accounts": msgspec.json.encode(accounts).decode(),
        "keys": ",".join(keys),
        "silences": list(silences),
        "tokens": list(tokens_needed(config, inputs)),
        "count": len(inputs),
    }
    sql = f"{BY_INDEX_ONLY} {tx.call_of(_LOCK)}; {tx.call_of(_LOAD)}"
    stored = _decode(tx.execute_sql(sql, parameters).scalar_one())
    state = State(
        event_ids=chain(stored.event_ids, _drawn_from(tx, event_ids)),
        job_ids=_drawn_from(tx, job_ids),
        alerts={alert.key: alert for alert in stored.alerts},
        resolutions={resolution.key: resolution for resolution in stored.resolutions},
        watchdogs={watchdog.key: watchdog for watchdog in stored.watchdogs},
        budgets=_budgets(accounts, stored.fires),
        holders=Holders(stored.holders),
        swallowed=Counter(dict(stored.swallowed)),
    )
    for note in stored.jobs:
        state.jobs.setdefault(note.alert_key, []).append(note)
    return Loaded(state, stored.now, stored.revision)


def _budgets(accounts: Iterable[str], fires: list[tuple[str, int, datetime]]) -> dict[str, Budget]:
    times: dict[str, dict[int, datetime]] = {account: {} for account in accounts}
    for account, number, fired_at in fires:
        times[account][number] = fired_at
    return {account: Budget(fired) for account, fired in times.items()}


def _drawn_from(tx: Transaction, sequence: sqlalchemy.Sequence) -> Iterator[int]:
    """Ids drawn under the locks, so that their order is the order of the decisions."""
    while True:
        yield tx.execute(sqlalchemy.select(sequence.next_value())).scalar_one()
