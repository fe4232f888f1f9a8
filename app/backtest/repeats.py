"""When Prometheus repeated an alert without leaving an event.

An alert keeps only the number of its repeats and the time of the last. They are taken to be evenly
spaced.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import func, or_, select

from app.domain.config.snapshot import Config
from app.domain.events.model import Cause
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import Transaction
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.jobs import jobs

_AFFECTING_EVERY_RULE = ("source", "window", "inhibition", "runbook")


class _Episode(NamedTuple):
    fired_at: datetime
    last_seen_at: datetime
    repeats: int

    def first_repeat_from(self, moment: datetime) -> datetime | None:
        length = self.last_seen_at - self.fired_at
        number = max(math.ceil((moment - self.fired_at) * self.repeats / length), 1)
        return self.fired_at + length * number / self.repeats if number <= self.repeats else None


@dataclass(frozen=True)
class Repeats:
    # No earlier repeat is replayed.
    start: datetime
    # Both are by key, oldest first.
    episodes: dict[str, list[_Episode]]
    job_times: dict[str, list[datetime]]

    def next_to_decide(
        self, key: str, now: datetime, window_ends_at: datetime, window: timedelta
    ) -> datetime | None:
        """The first repeat past the dedup window. None if there was none, or if it has an event."""
        began = (one for one in reversed(self.episodes.get(key, ())) if one.fired_at <= now)
        if (episode := next(began, None)) is None:
            return None
        earliest = max(window_ends_at, now + timedelta(milliseconds=1), self.start)
        if (at := episode.first_repeat_from(earliest)) is None:
            return None
        # A guess must not start a job just before the repeat that really did, which has its result.
        times = self.job_times.get(key, [])
        is_recorded = bisect_left(times, at) < bisect_left(times, at + window)
        return None if is_recorded else at


def job_rules_affected(current: Config, proposed: Config) -> frozenset[str]:
    """Those that may act on other repeats after the change.

    For the rest, every repeat that they acted on has an event, which is better than a guess.
    """
    before, after = current.rules.by_name, proposed.rules.by_name
    rules = [*before.values(), *after.values()]
    changed = [rule for rule in rules if before.get(rule.name) != after.get(rule.name)]
    affects_all = any(rule.stop for rule in changed) or any(
        current.items_of(kind) != proposed.items_of(kind) for kind in _AFFECTING_EVERY_RULE
    )
    return frozenset(rule.name for rule in (rules if affects_all else changed) if rule.runs_job)


def read_repeats(tx: Transaction, start: datetime, first_event_id: int) -> Repeats:
    was_open = or_(alerts.c.resolved_at.is_(None), alerts.c.resolved_at >= start)
    found = WHOLE_ALERTS.where(was_open).subquery()
    posts = select(func.count()).where(
        events.c.alert_id == found.c.id,
        events.c.cause == Cause.RECEIVED,
        events.c.received_at <= found.c.last_seen_at,
    )
    repeated = select(*found.c["key", "fired_at", "last_seen_at", "repeats"]).where(
        found.c.last_seen_at > found.c.fired_at, found.c.repeats >= posts.scalar_subquery()
    )
    episodes = defaultdict(list)
    for key, *times in tx.execute(repeated.order_by(found.c.id)):
        episodes[key].append(_Episode(*times))
    started_by_posts = select(events.c.key, events.c.received_at).where(
        events.c.id == jobs.c.event_id,
        events.c.cause == Cause.RECEIVED,
        jobs.c.event_id >= first_event_id,
        jobs.c.person.is_(None),
    )
    job_times = defaultdict(list)
    for key, at in tx.execute(started_by_posts.order_by(events.c.received_at)):
        job_times[key].append(at)
    return Repeats(start, dict(episodes), dict(job_times))
