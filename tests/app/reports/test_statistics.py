import csv
import io
import random
from statistics import median, quantiles
from urllib.parse import urlencode

import pytest


def fire(world, hook, name, **more):
    """Returns the new alert's id."""
    hook.fire(name, **more)
    return world.get("/alerts?limit=1")["items"][0]["id"]


def report(world, name, expect=200, **query):
    return world.get(f"/reports/{name}?{urlencode(query)}", expect=expect)


def column(found, name):
    """By each row's label values."""
    return {" ".join(row["labels"].values()): row["figures"][name] for row in found["items"]}


def test_times_are_the_median_and_p90_of_what_happened(world, hook):
    waits = random.Random(1).sample(range(1, 500), 9)
    for number, seconds in enumerate(waits):
        alert_id = fire(world, hook, "Disk", host=f"db-{number}")
        world.advance(f"{seconds}s")
        world.post(f"/alerts/{alert_id}/acknowledge")
        world.advance(f"{seconds}s")
        hook.resolve("Disk", host=f"db-{number}")

    found = report(world, "response")

    p90 = quantiles(waits, n=10, method="inclusive")[-1]
    [row] = found["items"]
    assert row["figures"] == found["total"]
    assert found["total"]["acknowledge_median_seconds"] == median(waits)
    assert found["total"]["acknowledge_p90_seconds"] == round(p90)
    assert found["total"]["resolve_median_seconds"] == 2 * median(waits)
    assert found["total"]["resolve_p90_seconds"] == round(2 * p90)
    assert [one["figures"]["alerts"] for one in found["trend"]] == [0] * 29 + [9]


def test_alerts_that_give_no_time_are_counted_and_not_taken_as_zero(world, hook):
    taken = fire(world, hook, "Taken")
    for name in ("Ignored", "Waiting", "Lapsed"):
        hook.fire(name)
    world.advance("10m")
    world.post(f"/alerts/{taken}/acknowledge")
    hook.resolve("Ignored")
    world.sql(
        """INSERT INTO sightings (key, alert_id, last_seen_at, expires_at)
        SELECT key, id, last_seen_at, tocsin_now() FROM alerts WHERE name = 'Lapsed'"""
    )
    world.sweep("expiry")
    world.advance("5m")

    found = report(world, "response")

    assert found["total"] == {
        "alerts": 4,
        "acknowledged": 1,
        "acknowledge_median_seconds": 600,
        "acknowledge_p90_seconds": 600,
        "never_acknowledged": 2,
        "waiting": 1,
        "resolved": 1,
        "resolve_median_seconds": 600,
        "resolve_p90_seconds": 600,
        "lapsed": 1,
        "open": 2,
        "oldest_open_seconds": 900,
    }
    assert column(found, "acknowledge_median_seconds")["Waiting"] is None
    assert column(found, "resolve_median_seconds")["Taken"] is None


def test_the_first_acknowledgement_counts_after_a_rise_and_an_unacknowledge(world, hook):
    alert_id = fire(world, hook, "Disk", severity="warning")
    world.advance("2m")
    world.post(f"/alerts/{alert_id}/acknowledge")
    world.advance("1h")
    hook.fire("Disk", severity="critical")
    world.post(f"/alerts/{alert_id}/acknowledge")
    world.post(f"/alerts/{alert_id}/unacknowledge")

    total = report(world, "response")["total"]

    assert (total["acknowledged"], total["acknowledge_median_seconds"]) == (1, 120)


def test_a_report_is_by_any_labels_and_takes_matchers_and_a_period(world, hook):
    hook.fire("Old", labels={"team": "db"})
    world.advance("2d")
    for number, team in enumerate(["db", "db", "web"]):
        hook.fire("Disk", host=f"h{number}", labels={"team": team})
    hook.fire("Load")

    def alerts(**query):
        return column(report(world, "noisiest", **query), "alerts")

    assert list(alerts(by="team").items()) == [("db", 3), ("", 1), ("web", 1)]
    assert alerts(by="name,labels.team", match='team=~"d.*"') == {"Disk db": 2, "Old db": 1}
    assert alerts(since="1d") == {"Disk": 3, "Load": 1}
    assert alerts(until=world.at("-1d").isoformat()) == {"Old": 1}
    first = report(world, "noisiest", limit=1)
    assert (len(first["items"]), first["row_count"], first["total"]["alerts"]) == (1, 3, 5)


def test_flappers_are_listed_by_condition(world, hook):
    for _ in range(5):
        latest = fire(world, hook, "Link", host="sw-1")
        world.advance("1m")
        hook.resolve("Link", host="sw-1")
        world.advance("1m")
    hook.fire("Link", host="sw-2")

    [row] = report(world, "flapping")["items"]

    assert row == {
        "labels": {"name": "Link", "subject": "sw-1"},
        "alert_id": latest,
        "figures": {"flaps": 3, "runs": 1, "firing_seconds": 180},
    }


def test_only_what_reaches_a_channel_and_is_never_acknowledged_is_listed(world, hook, pager):
    for host in ("a", "b"):
        hook.fire("Ignored", host=host, severity="critical")
        sometimes = fire(world, hook, "Sometimes", host=host, severity="critical")
    world.post(f"/alerts/{sometimes}/acknowledge")
    hook.fire("Unsent", severity="info")

    assert column(report(world, "unacknowledged"), "unacknowledged") == {"Ignored": 2}


def test_a_period_that_reaches_past_what_is_kept_says_so(world, cli):
    assert report(world, "response", since="90d")["warnings"] == []
    [warning] = report(world, "response", since="91d")["warnings"]
    assert "deleted 90d after they end" in warning
    assert warning in cli("reports response --since 91d")
    world.restart(keep_alerts="7d")
    assert report(world, "response")["warnings"] == []


@pytest.mark.parametrize("name", ["response", "noisiest", "flapping", "unacknowledged"])
def test_every_report_reads_an_empty_period_of_any_length(world, name):
    for since in ("0", "1h", "36500d"):
        found = report(world, name, since=since)
        assert found["items"] == []
        assert 1 <= len(found["trend"]) <= 100


def test_a_wrong_question_gets_a_clear_answer(world):
    assert "noisiest" in str(report(world, "loudest", expect=404))
    assert "future" in str(report(world, "response", 422, since=world.at("1h").isoformat()))
    assert "before its start" in str(report(world, "response", 422, since="1d", until="2d"))
    assert "Write how long ago" in str(report(world, "response", 422, until="0001-01-02"))


def test_text_stays_text_in_a_spreadsheet(world, hook, cli):
    expected = {
        "=1+1": "'=1+1",
        "+1": "'+1",
        "-1": "'-1",
        "@SUM(A1)": "'@SUM(A1)",
        "a;=1+1": "a;'=1+1",
        'диск, "C:"': 'диск, "C:"',
        "db-1": "db-1",
    }
    for number, text in enumerate(expected):
        hook.fire("Odd", host=f"h{number}", labels={"alerts": text})

    text = report(world, "noisiest", by="alerts", format="csv")

    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert {row["labels.alerts"] for row in rows} == set(expected.values())
    assert {row["alerts"] for row in rows} == {"1"}
    assert cli.run("reports noisiest --by alerts --csv").stdout_bytes == text.encode()


def test_the_command_lists_reports_and_prints_one(world, hook, cli):
    alert_id = fire(world, hook, "Disk", labels={"team": "db"})
    world.advance("90s")
    world.post(f"/alerts/{alert_id}/acknowledge")

    assert "unacknowledged" in cli("reports")
    lines = [line.split()[:4] for line in cli("reports response --by team").splitlines()]
    assert ["db", "1", "1", "1m30s"] in lines
    assert ["(total)", "1", "1", "1m30s"] in lines
