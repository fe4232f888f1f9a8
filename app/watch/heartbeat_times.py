"""A heartbeat's stored times, which its pings, its sweep and its edits all change."""

from datetime import datetime

import msgspec
from sqlalchemy import select

from app.domain.events.model import FIRING, dedup_key
from app.domain.watches.heartbeat import Heartbeat
from app.domain.watches.pings import Run, watched_since
from app.store.alert_queries import is_open
from app.store.db import upsert
from app.store.runtime import UnitOfWork
from app.store.tables.watch import heartbeat_times


class Times(msgspec.Struct):
    name: str
    created_at: datetime
    late_at: datetime
    last_ping_at: datetime | None = None
    history: str = ""
    counted_at: datetime | None = None
    runs: list[Run] = []
    hangs_at: datetime | None = None
    last_run_seconds: float | None = None

    @property
    def counts_from(self) -> datetime:
        return self.counted_at or self.last_ping_at or self.created_at


def read_times(work: UnitOfWork, name: str, *, lock: bool) -> Times | None:
    query = select(heartbeat_times).where(heartbeat_times.c.name == name)
    row = work.execute(query.with_for_update(key_share=True) if lock else query).first()
    return None if row is None else msgspec.convert(row, Times, from_attributes=True)


def save_times(work: UnitOfWork, heartbeat: Heartbeat, times: Times) -> None:
    since = watched_since(times.runs)
    times.hangs_at = None if since is None else since + heartbeat.grace
    upsert(work, heartbeat_times, [msgspec.structs.asdict(times)])


def is_firing(work: UnitOfWork, heartbeat: Heartbeat) -> bool:
    return bool(work.execute(select(is_open(dedup_key(heartbeat.event(FIRING, ""))))).scalar())
