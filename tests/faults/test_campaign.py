"""By default each quick fault strikes once. docs/reliability.md has the long campaign."""

from itertools import groupby
from random import Random
from statistics import median

from tests.faults.books import broken_promises, spending
from tests.faults.campaign import Campaign
from tests.faults.cluster import running_cluster
from tests.faults.health import LONGEST_UNREPORTED_SECONDS, false_health
from tests.faults.scenario import Scenario
from tests.faults.slow_faults import CUT_OFF, FULL_DISK
from tests.faults.witness import HEARTBEAT_PATH, Witness
from tests.support.waiting import eventually


def test_no_promise_is_broken_under_faults(request, receiver, ca_bundle, tmp_path):
    options = request.config.option
    witness = Witness(receiver)
    heartbeat_url = receiver.url + HEARTBEAT_PATH
    with running_cluster(tmp_path, ca_bundle, heartbeat_url, options.slow_faults) as cluster:
        scenario = Scenario(cluster, receiver, tmp_path, options.alerts)
        campaign = Campaign(cluster, scenario, witness, Random(options.campaign_seed))
        chosen = [[name] for name in options.only_fault]
        rounds = chosen or campaign.plan(options.faults, options.slow_faults)

        campaign.run(rounds, options.alerts)

        broken = broken_promises(scenario, witness, cluster.sql, campaign.last_delivery)
        broken |= false_health(campaign.health)
        report(cluster, scenario, witness, campaign, broken)
        assert {promise: cases[:5] for promise, cases in broken.items()} == {}
        assert cluster.server_errors == []
        # Otherwise the books would balance because nothing had happened.
        assert spending(witness, cluster.sql) == scenario.caps
        assert {"gated", "mended", "step"} <= set(scenario.runs.read_text().split())
        assert cluster.sql("SELECT id FROM deliveries WHERE held_until < last_attempt_at LIMIT 1")
        assert cluster.count("/events?source=check") > 1
        assert "brief" in {one.channel for one in witness.arrivals}
        if [CUT_OFF] in rounds:
            assert campaign.health.longest_gap(campaign.health.taken) > LONGEST_UNREPORTED_SECONDS
        if outages := rounds.count([CUT_OFF]) + rounds.count([FULL_DISK]):
            assert_each_outage_was_reported_and_ended(witness, outages)
        assert [line for pod in cluster.pods for line in failures_in(pod.log)] == []


def assert_each_outage_was_reported_and_ended(witness, outages):
    heartbeats = witness.heartbeats
    eventually(lambda: witness.heartbeats > heartbeats, 130)
    # Each delivery worker sends its own.
    told = [event for event, _ in groupby(witness.database_notices)]
    assert told == ["fired", "resolved"] * outages


def failures_in(log):
    """Tocsin logs a traceback only for what it did not expect."""
    return [line[-600:] for line in log.splitlines() if '"exception"' in line and "/app/" in line]


def report(cluster, scenario, witness, campaign, broken):
    messages = len({one.id for one in witness.arrivals})
    health = campaign.health
    figures = {
        "alerts": len(scenario.fired),
        "events accepted": len(scenario.receipts),
        "messages": messages,
        "lost": len(broken.get("lost", ())),
        "repeated": len(witness.arrivals) - messages,
        "jobs": dict(
            cluster.sql("SELECT state, count(*) FROM jobs WHERE person IS NULL GROUP BY 1")
        ),
        "held pages": dict(
            cluster.sql(
                "SELECT state, count(*) FROM deliveries WHERE held_until < now() GROUP BY 1"
            )
        ),
        "median recovery, s": round(median(campaign.recoveries), 1),
        "longest recovery, s": round(max(campaign.recoveries), 1),
        "longest without taking an alert, s": round(health.longest_gap(health.taken)),
        "longest without a delivery, s": round(health.longest_gap(health.delivered)),
        "heartbeats": witness.heartbeats,
    }
    print("\n".join(f"{name}: {value}" for name, value in figures.items()))
