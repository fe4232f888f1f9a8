"""What Prometheus's resends cost, on a real `tocsin up` whose clock jumps a minute at a time."""

import json
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil

from benchmarks.alerts import batches, make_alert
from benchmarks.driver import post_all
from benchmarks.products.tocsin import running_tocsin

USUAL, MANY = 5000, 100_000
POST_SIZE = 64
WARM_UP_MINUTES, MINUTES = 15, 10
# PostgreSQL's default. After a checkpoint, the first change to a page logs all of it.
CHECKPOINT_MINUTES = 5

_MOVABLE_CLOCK = """
    CREATE TABLE clock AS SELECT interval '0' AS ahead;
    CREATE OR REPLACE FUNCTION tocsin_now() RETURNS timestamptz LANGUAGE sql
    RETURN clock_timestamp() + (SELECT ahead FROM clock)
"""
_USED = """
    SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint, pg_database_size(current_database()),
        sum(pg_total_relation_size(name::regclass))::bigint
    FROM unnest(ARRAY['alerts', 'sightings', 'events', 'raw_bodies', 'audit_entries']) AS name
"""


def steady(folder):
    return {
        **_measure(folder / "one", "unchanged", USUAL),
        **_measure(folder / "many", f"{MANY:,} unchanged", MANY),
        **_measure(folder / "two", "two replicas, changing values", USUAL, "ab", has_values=True),
    }


def _measure(folder, title, count, replicas=(None,), *, has_values=False):
    folder.mkdir()
    with running_tocsin(folder, None) as product:
        prometheus = _Prometheus(product, count, replicas, has_values)
        prometheus.run(WARM_UP_MINUTES)
        # Autovacuum goes by the real clock. It would have done this once by now.
        product.sql("VACUUM ANALYZE")
        wal_before, _, kept_before = product.sql(_USED)
        seconds = prometheus.run(MINUTES)
        wal, size, kept = product.sql(_USED)
        resends = count * len(replicas) * MINUTES
        assert product.instance.count("/alerts?source=resending") == count
        # Each cooldown lets one more of the waiting alerts through its rule.
        later_events = product.instance.count("/events?source=resending") - count
        return {
            f"{title}: events after each alert's first": later_events,
            f"{title}: the whole database, MB": size / 1e6,
            f"{title}: kept for each resend, bytes": (kept - kept_before) / resends,
            f"{title}: WAL for each resend, bytes": (wal - wal_before) / resends,
            f"{title}: Tocsin's CPU for each resend, µs": 1e6 * seconds["tocsin"] / resends,
            f"{title}: PostgreSQL's CPU for each resend, µs": 1e6 * seconds["postgres"] / resends,
        }


class _Prometheus:
    def __init__(self, product, count, replicas, has_values):
        self._product, self._count = product, count
        self._replicas, self._has_values = replicas, has_values
        hook = product.instance.source("resending", "prometheus")
        self._url = f"{product.instance.url}{hook.path}/api/v2/alerts"
        self._minute = 0
        product.sql(_MOVABLE_CLOCK)

    def run(self, minutes):
        """Returns the CPU seconds that Tocsin and PostgreSQL used meanwhile."""
        before = _cpu_seconds(self._product.instance)
        for _ in range(minutes):
            self._minute += 1
            self._product.sql("UPDATE clock SET ahead = ahead + interval '1 minute'")
            if self._minute % CHECKPOINT_MINUTES == 0:
                self._product.sql("CHECKPOINT")
            [now] = self._product.sql("SELECT tocsin_now()")
            for replica in self._replicas:
                post_all(self._url, self._bodies(replica, now + timedelta(minutes=4)), 1)
        used = Counter()
        for (program, pid), seconds in _cpu_seconds(self._product.instance).items():
            used[program] += seconds - before.get((program, pid), 0)
        return used

    def _bodies(self, replica, ends_at):
        for numbers in batches(self._count, POST_SIZE):
            alerts = [self._alert(one, replica, ends_at) for one in numbers if one < self._count]
            yield json.dumps(alerts).encode()

    def _alert(self, number, replica, ends_at):
        alert = {**make_alert(number), "endsAt": ends_at.isoformat()}
        if replica:
            alert["labels"]["prometheus_replica"] = replica
        if self._has_values:
            alert["annotations"]["description"] = f"Usage is at {80 + self._minute / 7:.2f}%."
        return alert


def _cpu_seconds(instance):
    seconds = {}
    for process in instance.processes():
        # One of PostgreSQL's may have just ended.
        with suppress(OSError, psutil.Error):
            program = "postgres" if "postgres" in process.name() else "tocsin"
            threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
            nanoseconds = sum(int(thread.read_text().split()[0]) for thread in threads)
            seconds[program, process.pid] = nanoseconds / 1e9
    return seconds
