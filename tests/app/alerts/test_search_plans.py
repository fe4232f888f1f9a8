"""What the lists read during a storm, by their plans, whatever the statistics say."""

from contextlib import contextmanager

import pytest
from sqlalchemy import event

from app.alerts import standing
from app.reports import triage
from app.store import alert_scans
from tests.support.visitor import Visitor

OPEN = 600
RESOLVED = 3000
_COPY_AS_RESOLVED = """
    INSERT INTO alerts
    SELECT copy.* FROM alerts AS one, generate_series(1, %(count)s) AS n,
    json_populate_record(one, json_build_object(
        'id', -n, 'state', 'resolved', 'ending', 'resolved', 'resolved_at', now(),
        'body', (SELECT body FROM events WHERE id = one.id)
    )) AS copy
"""
# How many times each may read the open alerts, and whether a second process helps.
READS = {
    "/api/v1/alerts?state=firing": (0, False),
    "/api/v1/alerts?state=firing&match=team=t1": (0, False),
    "/api/v1/alerts?state=firing&match=team=absent": (1, False),
    "/api/v1/alerts?host=absent": (1, False),
    "/alerts?show=history&host=absent": (0, False),
    "/api/v1/alerts/groups": (1, True),
    "/api/v1/alerts/groups?by=team,pod&match=team!=t1": (1, True),
    "/alerts": (1, True),
    "/alerts?by=none&match=pod=p7": (1, True),
    "/alerts?match=absent": (1, True),
    "/alerts?show=quiet": (0, False),
    "/": (1, True),
    "/attention": (0, False),
}


def storm(count):
    return [
        {
            "name": f"Alert{n % 2}",
            "severity": "critical" if n % 3 else "warning",
            "fingerprint": str(n),
            "labels": {"team": f"t{n % 2}", "pod": f"p{n}"},
        }
        for n in range(count)
    ]


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(alert_scans, "MANY_ALERTS", 20)
    monkeypatch.setattr(standing, "MANY_ALERTS", 20)
    monkeypatch.setattr(triage, "MOST_COUNTED", 20)
    monkeypatch.setattr("app.alerts.groups.MOST_COMPARED", 20)
    monkeypatch.setattr("api.console.alerts.HISTORY_SEARCHED_IN_PREVIEW", 20)


@contextmanager
def plan_nodes(world):
    nodes = []

    def explain(_connection, cursor, statement, parameters, *_):
        if statement.startswith("SELECT") and "FROM alerts" in statement:
            cursor.execute(f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {statement}", parameters)
            waiting = [cursor.fetchone()[0][0]["Plan"]]
            while waiting:
                nodes.append(waiting.pop())
                waiting += nodes[-1].get("Plans", [])

    event.listen(world.runtime.database.engine, "before_cursor_execute", explain)
    yield nodes
    event.remove(world.runtime.database.engine, "before_cursor_execute", explain)


def rows_read(node):
    return (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]


@pytest.mark.parametrize("analysed", ["never", "when empty", "before the storm", "now"])
def test_a_page_reads_the_open_alerts_once_at_most(world, hook, small_limits, analysed):
    def analyse(when):
        if when == analysed:
            world.sql("ANALYZE")

    world.sql("ALTER TABLE alerts SET (autovacuum_enabled = off)")
    analyse("when empty")
    hook.fire("Earlier")
    world.sql(_COPY_AS_RESOLVED, count=RESOLVED)
    analyse("before the storm")
    hook.receipts(storm(OPEN))
    world.post("/silences", {"match": "pod=p3", "for": "1h"})
    analyse("now")
    admin = Visitor(world).signed_in_as("admin")

    reads = {}
    for path in READS:
        with plan_nodes(world) as nodes:
            world.get(path.removeprefix("/api/v1")) if "/api/" in path else admin.text(path)
        scans = [node for node in nodes if node.get("Relation Name") == "alerts"]
        assert not any(
            node["Parallel Aware"] for node in nodes if "silence" in node.get("Alias", "")
        )
        is_shared = any(node["Parallel Aware"] for node in scans)
        reads[path] = sum(map(rows_read, scans)) // OPEN, is_shared
    assert reads == READS


def test_the_overview_reads_a_silenced_storm_once(world, hook, small_limits):
    hook.receipts(storm(200))
    world.post("/silences", {"match": 'pod=~"p.+" pod!=p7', "for": "1h"})
    admin = Visitor(world).signed_in_as("admin")

    with plan_nodes(world) as nodes:
        page = admin.text("/")

    assert 'href="/alerts/8"' in page
    assert sum(rows_read(one) for one in nodes if one.get("Relation Name") == "alerts") < 400


def test_many_held_alerts_are_listed_as_few_are(world, hook, small_limits, monkeypatch):
    hook.receipts(storm(60))
    world.post("/silences", {"match": "team=t1", "for": "1h"})
    world.post("/alerts/acknowledge", {"match": 'pod=~"p[0-3]"'})
    hook.resolve("Alert0", fingerprint="0")
    admin = Visitor(world).signed_in_as("admin")

    for many in (20, 1000):
        monkeypatch.setattr(standing, "MANY_ALERTS", many)
        page = admin.text("/alerts?show=quiet&by=source")
        assert all(one in page for one in ("31 alerts", "3 acknowledged", "30 silenced"))
    assert "Select all 28" in admin.text("/alerts")
