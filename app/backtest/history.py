"""Reads a period's events, silences and jobs for a replay."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

import msgspec
from sqlalchemy import Subquery, func, or_, select

from app.alerts.events import first_event_since
from app.backtest.repeats import Repeats, read_repeats
from app.base.errors import TooLarge
from app.domain.events.model import Cause, Outcome
from app.domain.policies.silence import Silence, silence_from
from app.store.db import BY_INDEX_ONLY, Database, Transaction
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.jobs import approvals, jobs
from app.store.tables.silences import silences

MOST_EVENTS = 2_000_000
READ_AT_ONCE = 5000

_READ = """
    SELECT '[' || coalesce(string_agg(entry, ','), '') || ']' FROM (
        SELECT json_build_array(
            e.id, e.received_at, e.source, e.key, e.cause, e.outcome, e.reason, e.revision,
            coalesce(e.body, (SELECT body FROM events WHERE id = e.anchor_id))
        )::text AS entry
        FROM events AS e WHERE {which} ORDER BY e.id LIMIT %(limit)s
    ) AS page
"""


class Recorded(msgspec.Struct, array_like=True, gc=False):
    id: int
    received_at: datetime
    source: str
    key: str
    cause: Cause
    outcome: Outcome
    reason: str
    revision: int
    body: msgspec.Raw


_decode = msgspec.json.Decoder(list[Recorded]).decode


class RecordedJob(NamedTuple):
    event_id: int
    rule: str
    is_gated: bool
    approval_ttl: timedelta
    verify_within: timedelta | None
    state: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    retry_blocked_reason: str | None
    verification: str | None
    decided_at: datetime | None


@dataclass(frozen=True)
class History:
    # The period's events. `earlier_ids` are the events of alerts that were already open.
    ids: range
    earlier_ids: list[int]
    # Each with the name of its maintenance window, if it has one.
    silences: list[tuple[str | None, Silence]]
    # By the event that opened them, and their rule. An apply is two jobs.
    jobs: dict[tuple[int, str], list[RecordedJob]]
    repeats: Repeats

    def pages(self, database: Database) -> Iterator[list[Recorded]]:
        """Each in a transaction of its own, so that a long replay blocks nothing."""
        for start in range(0, len(self.earlier_ids), READ_AT_ONCE):
            ids = self.earlier_ids[start : start + READ_AT_ONCE]
            yield database.run(partial(_read, "e.id = ANY(%(ids)s)", {"ids": ids}))
        after = self.ids.start - 1
        which = "e.id > %(after)s AND e.id < %(stop)s"
        while page := database.run(partial(_read, which, {"after": after, "stop": self.ids.stop})):
            yield page
            after = page[-1].id


def read_history(tx: Transaction, start: datetime) -> History:
    last = tx.execute(select(func.max(events.c.id))).scalar() or 0
    ids = range(first_event_since(tx, start), last + 1)
    recent = select(events.c.id).where(events.c.id >= ids.start).limit(MOST_EVENTS + 1)
    if len(ids) > MOST_EVENTS and _count(tx, recent.subquery()) > MOST_EVENTS:
        raise TooLarge(f"That period has more than {MOST_EVENTS:,} events. Choose a shorter one.")
    was_open = select(alerts.c.id).where(
        alerts.c.id < ids.start, or_(alerts.c.resolved_at.is_(None), alerts.c.resolved_at >= start)
    )
    earlier = select(events.c.id).where(
        events.c.alert_id.in_(was_open),
        events.c.id < ids.start,
        events.c.outcome != Outcome.DUPLICATE,
    )
    earlier_ids = list(tx.execute(earlier.order_by(events.c.id)).scalars())
    first_id = min(earlier_ids[:1] or [ids.start])
    began = tx.execute(select(events.c.received_at).where(events.c.id == first_id)).scalar()
    past = select(silences).where(silences.c.expires_at > min(began or start, start))
    # A silence of some episodes names alerts by id, and a replay has ids of its own.
    past = past.where(silences.c.episodes.is_(None))
    past_silences = [(row.window, silence_from(row)) for row in tx.execute(past)]
    repeats = read_repeats(tx, start, ids.start)
    return History(ids, earlier_ids, past_silences, _jobs_since(tx, first_id), repeats)


def _count(tx: Transaction, rows: Subquery) -> int:
    count: int = tx.execute(select(func.count()).select_from(rows)).scalar_one()
    return count


def _jobs_since(tx: Transaction, event_id: int) -> dict[tuple[int, str], list[RecordedJob]]:
    origin = jobs.c["event_id", "rule", "is_gated", "approval_ttl", "verify_within"]
    progress = jobs.c["state", "created_at", "started_at", "finished_at", "bar", "verification"]
    query = (
        select(*origin, *progress, approvals.c.decided_at)
        .outerjoin(approvals)
        .where(jobs.c.event_id >= event_id, jobs.c.person.is_(None), jobs.c.run_id.is_(None))
    )
    by_origin = defaultdict(list)
    for job in map(RecordedJob._make, tx.execute(query.order_by(jobs.c.id))):
        by_origin[job.event_id, job.rule].append(job)
    return dict(by_origin)


def _read(which: str, parameters: dict[str, object], tx: Transaction) -> list[Recorded]:
    sql = BY_INDEX_ONLY + _READ.format(which=which)
    return _decode(tx.execute_sql(sql, {**parameters, "limit": READ_AT_ONCE}).scalar_one())
