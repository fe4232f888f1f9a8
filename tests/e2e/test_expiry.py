"""Time in which Tocsin was dead expires no alert that Prometheus still sends."""

from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.support.bodies import alert
from tests.support.instance import have_ended
from tests.support.servers import running_postgres
from tests.support.waiting import eventually

MOVABLE_CLOCK = """
    CREATE TABLE clock AS SELECT interval '0' AS ahead;
    CREATE OR REPLACE FUNCTION tocsin_now() RETURNS timestamptz LANGUAGE sql
    RETURN clock_timestamp() + (SELECT ahead FROM clock)
"""
AN_OUTAGE = "UPDATE clock SET ahead = ahead + '10 minutes'"
THREE_MINUTES_OF_LISTENING = """
    LOCK TABLE listening;
    UPDATE listening SET until = until + '3 minutes';
    UPDATE clock SET ahead = ahead + '3 minutes'
"""


@pytest.fixture
def own_postgres():
    with running_postgres() as postgres:
        yield postgres


def kill(postgres):
    parent = psutil.Process(postgres.child.process.pid)
    family = [parent, *parent.children(recursive=True)]
    for process in family:
        process.kill()
    eventually(lambda: have_ended(family))
    postgres.stop()


def test_an_alert_that_is_still_resent_outlives_kill_9(own_postgres, new_instance):
    instance = new_instance(database_url=own_postgres.url).start()
    own_postgres.execute(MOVABLE_CLOCK)
    hook, began = instance.source(kind="prometheus"), datetime.now(UTC)

    def send(*names):
        ends = datetime.fromisoformat(instance.get("/status")["now"]) + timedelta(minutes=4)
        return hook.outcomes([alert(name, starts=began, ends=ends) for name in names])

    def expiry_passes():
        return sum(s["epoch"] for s in instance.get("/status")["sweeps"] if s["name"] == "expiry")

    def after_a_whole_sweep():
        before = expiry_passes()
        eventually(lambda: expiry_passes() >= before + 2)
        alerts = instance.items("/alerts?source=prod")
        return [(one["name"], one["repeats"], one["ending"]) for one in alerts]

    send("Resent", "Gone")
    assert send("Resent", "Gone") == ["duplicate", "duplicate"]
    instance.kill_everything()
    kill(own_postgres)
    own_postgres.start()
    own_postgres.execute(AN_OUTAGE)
    instance.start()
    assert after_a_whole_sweep() == [("Resent", 1, None), ("Gone", 1, None)]

    for _ in range(2):
        own_postgres.execute(THREE_MINUTES_OF_LISTENING)
        send("Resent")
    assert after_a_whole_sweep() == [("Resent", 3, None), ("Gone", 1, "expired")]
