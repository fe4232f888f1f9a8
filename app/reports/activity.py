"""Events by outcome and by name over the last day. A sweep counts them in advance."""

from datetime import datetime, timedelta
from typing import TypedDict

from sqlalchemy import func, select

from app.access.roles import Actor, Permission
from app.alerts.events import first_event_since
from app.store.db import Transaction, upsert
from app.store.runtime import UnitOfWork, transactional
from app.store.sweeps.run import SweepRun
from app.store.tables.events import events
from app.store.tables.overview import tallied

KEPT_FOR = timedelta(hours=25)
# Ids are assigned before the commit. After this long, no lower id can still appear.
SETTLED_AFTER = timedelta(minutes=1)
TALLIED_AT_ONCE = 20_000
# A page view counts at most this many events that the sweep has not counted yet.
MOST_UNTALLIED = 2000
NAMES_KEPT = 100
NOISIEST_SHOWN = 6

_BY_OUTCOME = """
    SELECT date_trunc('minute', received_at) AS minute, outcome, count(*) FROM fresh GROUP BY 1, 2
"""
_BY_NAME = f"""
    SELECT date_trunc('hour', received_at) AS hour, source, left(body ->> 'name', 200), count(*)
    FROM fresh
    WHERE cause = 'received' AND outcome <> 'duplicate' AND body ->> 'status' = 'firing'
    GROUP BY 1, 2, 3 ORDER BY 4 DESC LIMIT {NAMES_KEPT}
"""
_TALLY = f"""
    WITH fresh AS NOT MATERIALIZED (SELECT * FROM events WHERE id > %(after)s AND id <= %(until)s),
    outcomes AS (
        INSERT INTO outcome_tallies AS tally {_BY_OUTCOME}
        ON CONFLICT (minute, outcome) DO UPDATE SET count = tally.count + excluded.count
    )
    INSERT INTO name_tallies AS tally {_BY_NAME}
    ON CONFLICT (hour, source, name) DO UPDATE SET count = tally.count + excluded.count
"""
_TRIM = f"""
    DELETE FROM outcome_tallies WHERE minute < %(oldest)s;
    DELETE FROM name_tallies WHERE hour < %(oldest)s OR (hour, source, name) IN (
        SELECT hour, source, name FROM (
            SELECT *, row_number() OVER (PARTITION BY hour ORDER BY count DESC) FROM name_tallies
        ) AS ranked
        WHERE row_number > {NAMES_KEPT} * CASE WHEN hour > %(open)s THEN 20 ELSE 1 END
    )
"""
_UNTALLIED = f"""
    WITH fresh AS (
        SELECT * FROM events WHERE id > coalesce((SELECT event_id FROM tallied), 0)
        ORDER BY id DESC LIMIT {MOST_UNTALLIED}
    )
"""
_CHART = f"""
    {_UNTALLIED}
    SELECT date_bin(%(step)s, minute, %(start)s), outcome, sum(count)::bigint
    FROM (SELECT * FROM outcome_tallies UNION ALL {_BY_OUTCOME}) AS counted
    WHERE minute >= %(start)s GROUP BY 1, 2
"""
_NOISIEST = f"""
    {_UNTALLIED}
    SELECT source, name, sum(count)::bigint AS count
    FROM (SELECT * FROM name_tallies UNION ALL ({_BY_NAME})) AS counted
    WHERE hour > %(now)s - interval '24 hours' GROUP BY 1, 2
    ORDER BY 3 DESC, 2 LIMIT {NOISIEST_SHOWN}
"""


class NoisyAlert(TypedDict):
    source: str
    name: str
    count: int


class Activity(TypedDict):
    # For each step of the chart, the number of events with each outcome.
    counts: dict[datetime, dict[str, int]]
    noisiest: list[NoisyAlert]


def tally_more(tx: Transaction) -> bool:
    """Count one batch of events. Returns whether more may be waiting."""
    now = tx.now()
    after = tx.execute(select(tallied.c.event_id)).scalar()
    after = first_event_since(tx, now - KEPT_FOR) - 1 if after is None else after
    coming = select(events.c.id, events.c.received_at).where(events.c.id > after)
    first = tx.execute(coming.order_by(events.c.id).limit(1)).first()
    if first is None or first.received_at >= now - SETTLED_AFTER:
        return False
    chunk = coming.order_by(events.c.id).limit(TALLIED_AT_ONCE).subquery()
    settled = select(func.max(chunk.c.id)).where(chunk.c.received_at < now - SETTLED_AFTER)
    until = tx.execute(settled).scalar_one()
    tx.execute_sql(_TALLY, {"after": after, "until": until})
    tx.execute_sql(_TRIM, {"oldest": now - KEPT_FOR, "open": now - timedelta(hours=2)})
    upsert(tx, tallied, [{"only_row": True, "event_id": until}])
    return True


@transactional
def read_activity(work: UnitOfWork, actor: Actor, step: timedelta, steps: int) -> Activity:
    actor.require(Permission.VIEW)
    now = work.now()
    epoch = datetime.fromtimestamp(0, now.tzinfo)
    start = now - (now - epoch) % step - (steps - 1) * step
    counts: dict[datetime, dict[str, int]] = {start + number * step: {} for number in range(steps)}
    for moment, outcome, count in work.execute_sql(_CHART, {"step": step, "start": start}):
        counts.get(moment, {})[outcome] = count
    noisiest = [
        NoisyAlert(source=source, name=name, count=count)
        for source, name, count in work.execute_sql(_NOISIEST, {"now": now})
    ]
    return {"counts": counts, "noisiest": noisiest}


def tally_events(sweep_run: SweepRun) -> None:
    sweep_run.repeat(tally_more)
