"""Reading about pages must not read the messages to channels."""

from datetime import timedelta

import pytest

from app.access.roles import Actor
from app.reports.paging import list_pages
from app.reports.statistics.model import Question
from app.reports.statistics.pages import read_pages
from app.store.paging import PageRequest
from tests.support.contacts import deliver_after
from tests.support.paging import STEPS, set_up_paging

DAY = timedelta(days=1)
ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE 'deliveries%%'
"""
MESSAGES_TO_A_CHANNEL = """
    INSERT INTO deliveries (
        channel, kind, key, alert_id, state, attempts,
        created_at, queued_at, not_before, finished_at
    )
    SELECT 'ops', kind, key, alert_id, state, 1, created_at, queued_at, not_before, finished_at
    FROM deliveries, generate_series(1, 5000) RETURNING id
"""


def count_listed(work):
    page = list_pages.__wrapped__(work, Actor("admin", "admin"), "p1", PageRequest())
    return len(page["items"])


def count_reported(work):
    question = Question([], ["person"], work.now() - DAY, work.now(), DAY, 10)
    return read_pages(work, question).total["pages"]


@pytest.mark.parametrize("count", [count_listed, count_reported])
def test_only_messages_to_people_are_read(world, hook, receiver, count):
    set_up_paging(world, receiver)
    world.post("/escalations", {"name": "db", "when": "true", "steps": STEPS})
    hook.fire()
    deliver_after(world, "2s")
    world.sql(MESSAGES_TO_A_CHANNEL)

    def rows_read(work):
        work.execute_sql("ANALYZE deliveries", {})
        before = work.execute_sql(ROWS_READ, {}).scalar_one()
        assert count(work) == 1
        return work.execute_sql(ROWS_READ, {}).scalar_one() - before

    assert world.runtime.run(rows_read) < 50
