"""Senders that report one outage more than once, with a difference each time."""

import json
from datetime import UTC, datetime

from tests.support.bodies import sample


def test_uptime_kumas_second_down_leaves_an_acknowledged_alert_alone(world, ops):
    hook = world.source(kind="uptime-kuma", dedup_window="5s")
    alert_id = hook.send(sample("uptime-kuma/down.json"))["alert_id"]
    world.post(f"/alerts/{alert_id}/acknowledge")
    queued = world.queued()
    world.advance("8s")

    assert hook.send(sample("uptime-kuma/still-down.json"))["alert_id"] == alert_id
    assert world.queued() == queued
    assert world.get(f"/alerts/{alert_id}")["state"] == "firing"


def test_a_change_of_an_ignored_label_is_one_unbroken_episode(world, ops):
    hook = world.source(kind="prometheus", ignore_labels=["value"])
    shift = datetime.now(UTC) - datetime.fromisoformat("2027-01-02T11:31:57Z")

    for number in (1, 2):
        alerts = json.loads(sample(f"prometheus/value-label-{number}.json"))
        for alert in alerts:
            for field in ("startsAt", "endsAt"):
                alert[field] = (datetime.fromisoformat(alert[field]) + shift).isoformat()
        hook.receipts(alerts)

    assert [alert["state"] for alert in world.items("/alerts")] == ["firing"]
    assert world.queued() == ["fired"]
