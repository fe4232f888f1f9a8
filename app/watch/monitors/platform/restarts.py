"""Counts recent restarts by comparing each run with the one before."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec

from app.watch.monitors.platform.model import Replica

WINDOW = timedelta(hours=1)
MOST_REMEMBERED = 100


class History(msgspec.Struct, array_like=True):
    restart_count: int
    started_at: str
    times: list[datetime]


RestartHistory = dict[str, History]


def advanced(before: RestartHistory, replicas: Iterable[Replica], now: datetime) -> RestartHistory:
    """What a replica had done before it was first seen is not counted: it may be months old."""
    after = {}
    for replica in replicas:
        last = before.get(replica.name) or History(replica.restart_count, replica.started_at, [])
        restarts = max(
            replica.restart_count - last.restart_count, replica.started_at != last.started_at
        )
        times = [time for time in last.times if now - time < WINDOW]
        times += [now] * min(restarts, MOST_REMEMBERED)
        after[replica.name] = History(
            replica.restart_count, replica.started_at, times[-MOST_REMEMBERED:]
        )
    return after
