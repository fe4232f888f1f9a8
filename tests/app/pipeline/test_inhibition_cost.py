"""What a batch reads must not grow with the alerts that are open, whatever the statistics say."""

import pytest

from app.events.model import FIRING, Event
from app.pipeline.service import raise_events

ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE 'alerts%%' OR relname LIKE 'inhibitors%%'
"""
BATCH = 50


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


@pytest.mark.parametrize("is_analyzed_empty", [False, True])
def test_a_batch_reads_a_few_rows_for_each_event_on_a_new_database(world, hook, is_analyzed_empty):
    for table in ("alerts", "inhibitors"):
        world.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        if is_analyzed_empty:
            world.sql(f"ANALYZE {table}")
    sides = {"while_firing": "event.name == 'NodeDown'", "inhibit": "event.name == 'NginxDown'"}
    world.post("/inhibitions", {"name": "node", "equal": ["host"], **sides})
    for first_host in range(0, 20 * BATCH, BATCH):
        rows_read_by(world, "NodeDown", FIRING, first_host)

    for name, status in [("NginxDown", FIRING), ("NginxDown", FIRING), ("NodeDown", "resolved")]:
        assert 0 < rows_read_by(world, name, status, 19 * BATCH) <= 10 * BATCH
    assert world.count("/events?outcome=inhibited") == 2 * BATCH
