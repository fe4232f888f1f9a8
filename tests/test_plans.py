"""No hot statement meets a cliff, whatever PostgreSQL believes about its tables.

A quiet installation meets its storm with the plans of empty tables, and the next incident with
the statistics of that storm. Statements are judged by the rows and buffers that they read.
"""

from datetime import timedelta

import pytest

from app.maintenance.sweeps import SWEEPS
from app.store.tables import metadata
from tests.support.paging import set_up_paging
from tests.support.plans import Plans

STORM = 1200
# Retention reads a fixed batch of old rows, however few there are to delete.
FREQUENT_SWEEPS = [name for name in SWEEPS if name != "retention"]
ANALYSED = ["never", "while empty", "while all fired", "after all ended", "always"]


class Installation:
    """It has one of each thing that the hot path looks up."""

    def __init__(self, world, receiver):
        self.world = world
        set_up_paging(world, receiver)
        self.hook = world.source(kind="prometheus")
        world.channel(receiver, "each", fallback="text")
        world.channel(receiver, "grouped", group_by=["name"], group_wait="1s")
        key = world.secret("KEY", "a routing key")
        pager = {"kind": "pagerduty", "url": receiver.url, "routing_key_ref": key}
        world.post("/channels", {"name": "pager", **pager})
        world.post(
            "/channels",
            {"name": "chat", "kind": "slack", "url_ref": world.secret("URL", receiver.url)},
        )
        steps = [{"after": "0s", "rotas": ["db"]}, {"after": "2m", "people": ["p3"]}]
        world.post(
            "/escalations", {"name": "db", "when": "event.severity == 'critical'", "steps": steps}
        )
        world.rule(channels=["each"], daily_cap=10_000)
        sides = {"while_firing": "event.name == 'NodeDown'", "inhibit": "event.name == 'Slow'"}
        world.post("/inhibitions", {"name": "node", "equal": ["host"], **sides})
        world.silence("7d", name="Noisy")

    def post(self, hosts, lasting):
        names = ["NodeDown", "Slow", "Noisy", "DiskFull"]
        alerts = [
            {
                "labels": {
                    "alertname": names[host % 4],
                    "instance": f"node-{host // 4}",
                    "severity": "warning" if host % 8 else "critical",
                },
                "endsAt": (self.world.now + lasting).isoformat(),
            }
            for host in hosts
        ]
        for start in range(0, len(alerts), 100):
            assert self.hook.raw(alerts[start : start + 100])[0] == 200

    def work(self):
        """Sweeps come first, so that they meet the backlog."""
        for pause in ("15s", "2m"):
            self.world.advance(pause)
            for name in FREQUENT_SWEEPS:
                self.world.sweep(name)
            self.world.deliver()

    def fire(self, hosts):
        self.post(hosts, timedelta(hours=1))

    def resolve(self, hosts):
        self.post(hosts, timedelta())

    def small_incident(self, first_host):
        hosts = range(first_host, first_host + 8)
        self.fire(hosts)
        self.work()
        self.fire(hosts)
        newest = self.world.get("/alerts?limit=1")["items"][0]
        self.world.post(f"/alerts/{newest['id']}/acknowledge")
        self.resolve(hosts)
        self.work()


def assert_within(readings, rows, buffers):
    assert len(readings) > 100
    over = {one.statement[:60]: one for one in readings if one.rows > rows or one.buffers > buffers}
    assert not over, "\n".join(map(str, over.values()))


def vacuum(world):
    """Until then, an index also leads to rows that are gone."""
    engine = world.runtime.database.engine.execution_options(isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql("VACUUM")


@pytest.mark.parametrize("analysed", ANALYSED)
def test_statements_read_only_what_their_work_needs(world, receiver, analysed):
    def analyse_if(moment):
        if analysed in (moment, "always"):
            world.sql("ANALYZE")

    for table in metadata.tables:
        world.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
    plans = Plans(world.runtime)
    installation = Installation(world, receiver)
    analyse_if("while empty")
    with plans.recorded() as when_empty:
        installation.small_incident(10_000)

    with plans.recorded() as in_storm:
        installation.fire(range(STORM))
        analyse_if("while all fired")
        receiver.answer = lambda _: 503
        installation.work()
        receiver.answer = lambda _: 200
        installation.work()
        installation.fire(range(STORM))
        installation.resolve(range(STORM))
        for _ in range(3):
            installation.work()

    # The expiry sweep reads every sighting, and one is kept while its resolve may be repeated.
    world.advance("30m")
    world.sweep("retention")
    vacuum(world)
    analyse_if("after all ended")
    with plans.recorded() as afterwards:
        installation.small_incident(20_000)

    assert world.count("/deliveries?channel=each&state=delivered") > STORM
    assert_within(when_empty, rows=200, buffers=600)
    # An alert has up to ten messages. A statement that has turned quadratic reads far more.
    assert_within(in_storm, rows=12 * STORM, buffers=40 * STORM)
    assert_within(afterwards, rows=200, buffers=600)
