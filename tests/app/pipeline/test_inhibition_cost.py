"""What a batch reads must not grow with the alerts that are open, whatever the statistics say."""

import pytest

from app.domain.events.model import FIRING, Event
from app.pipeline import feeding
from app.pipeline.service import raise_events

ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE 'alerts%%' OR relname LIKE 'inhibitors%%'
"""
BATCH, HOSTS = 50, 1000


def rows_read_by(world, name, status, first_host):
    events = [
        Event(source="prod", kind="generic", name=name, status=status, severity="info", host=host)
        for host in map(str, range(first_host, first_host + BATCH))
    ]

    def measure(work):
        before = work.execute_sql(ROWS_READ, {}).scalar_one()
        raise_events(work, events)
        return work.execute_sql(ROWS_READ, {}).scalar_one() - before

    return world.runtime.run(measure)


@pytest.fixture(params=["never analyzed", "analyzed while empty"])
def nodes_down(world, hook, request):
    for table in ("alerts", "inhibitors"):
        world.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        if request.param == "analyzed while empty":
            world.sql(f"ANALYZE {table}")
    sides = {"while_firing": "event.name == 'NodeDown'", "inhibit": "event.name == 'NginxDown'"}
    world.post("/inhibitions", {"name": "node", "equal": ["host"], **sides})
    for first_host in range(0, HOSTS, BATCH):
        rows_read_by(world, "NodeDown", FIRING, first_host)


def test_a_batch_reads_a_few_rows_for_each_event(world, nodes_down):
    for name, status in [("NginxDown", FIRING), ("NginxDown", FIRING), ("NodeDown", "resolved")]:
        assert 0 < rows_read_by(world, name, status, HOSTS - BATCH) <= 10 * BATCH
    assert world.count("/events?outcome=inhibited") == 2 * BATCH


def test_the_review_reads_a_few_rows_for_each_inhibited_alert(world, nodes_down, monkeypatch):
    read, counts = feeding._read, []

    def counted(query, work):
        before = work.execute_sql(ROWS_READ, {}).scalar_one()
        rows = read(query, work)
        counts.append(work.execute_sql(ROWS_READ, {}).scalar_one() - before)
        return rows

    for first_host in range(0, HOSTS, BATCH):
        rows_read_by(world, "NginxDown", FIRING, first_host)
    monkeypatch.setattr(feeding, "_read", counted)

    world.sweep("review")

    assert HOSTS <= sum(counts) <= 20 * HOSTS
