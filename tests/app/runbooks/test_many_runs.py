"""What many open runs cost while they wait."""

import pytest
from sqlalchemy.event import listen

from app.jobs.leasing import claim_job
from tests.support.plans import Plans
from tests.support.runbooks import define, say

WAIT = {"name": "check", "kind": "wait", "until": "resolved", "timeout": "1h"}


def fire(hook, numbers):
    labels = ({"namespace": "shop", "deployment": f"web-{number}"} for number in numbers)
    hook.receipts([{"name": "Down", "host": one["deployment"], "labels": one} for one in labels])


@pytest.mark.parametrize(
    "step", [WAIT, say("fix", require_approval=True)], ids=["wait", "approval"]
)
def test_the_sweep_takes_no_statement_for_a_run_that_still_waits(world, step):
    define(world, [step], daily_cap=100)
    hook, plans = world.source(), Plans(world.runtime)

    def statements_after_starting(numbers):
        fire(hook, numbers)
        world.run_jobs()
        with plans.recorded() as readings:
            world.sweep("jobs")
        return len(readings)

    with_one = statements_after_starting([0])
    # A sweep also renews its lease, more often on a slow machine.
    assert statements_after_starting(range(1, 21)) < with_one + 10
    assert world.count("/runs?state=running") == 21

    hook.resolve("Down", host="web-7", labels={"namespace": "shop", "deployment": "web-7"})
    world.sweep("jobs")
    assert world.count("/runs?state=running") == 20


def test_claiming_a_job_does_not_load_the_whole_queue(world):
    define(world, [WAIT], daily_cap=100)
    fire(world.source(), range(100))
    oldest, rows = world.items("/runs")[0], []

    def record(_connection, cursor, *_rest):
        rows.append(cursor.rowcount)

    listen(world.runtime.database.engine, "after_cursor_execute", record)
    assert world.runtime.run(claim_job).id == oldest["id"]
    assert max(rows) <= 10


def test_a_job_behind_many_that_must_wait_is_still_claimed(world):
    define(world, [WAIT], daily_cap=100)
    fire(world.source(), range(35))
    world.post("/pause", {"for": "1h", "reason": "a test"})
    by_hand = world.start_job({"kind": "shell", "argv": ["true"]})

    assert world.runtime.run(claim_job).id == by_hand
