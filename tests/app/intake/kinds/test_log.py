import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from app.intake import hooks as intake

ORDER = "0123456789abcdef" * 2
LINE = {"level": "error", "msg": "ALERT: refund stuck", "order": ORDER, "count": 3}


@pytest.fixture
def hook(world, ops, monkeypatch):
    class WorldTime:
        """A line's hour is read before the database is reached, from the process's own clock."""

        @staticmethod
        def now(zone):
            return world.now

    monkeypatch.setattr(intake, "datetime", WorldTime)
    world.set_clock(world.now.replace(hour=10, minute=15) + timedelta(days=1))
    return world.source(kind="log")


def distinct(count, site, start=0):
    return [{"msg": "ALERT: stuck", "site": site, "count": n} for n in range(start, start + count)]


def test_500_identical_lines_make_one_message_with_repeats_100(world, hook, receiver):
    for _ in range(5):
        hook.receipts([LINE] * 100)
    world.deliver()
    hook.receipts(LINE)
    world.deliver()

    [message] = receiver.accepted
    [alert] = world.items("/alerts")
    assert message.body["alert"]["log"] == {
        "id": alert["fingerprint"],
        "type": "alert",
        "message": "ALERT: refund stuck",
        "fields": {"count": 3, "order": ORDER},
        "dropped": 0,
        "repeats": 100,
        "created_at": int(world.now.timestamp()),
    }
    assert (len(alert["fingerprint"]), alert["repeats"], world.count("/events")) == (32, 100, 1)


def test_the_next_hour_is_a_new_alert_and_the_last_closes_quietly(world, hook):
    hook.receipts(LINE)
    world.advance("45m")
    hook.receipts(LINE)

    world.sweep("expiry")

    assert [alert["state"] for alert in world.items("/alerts")] == ["resolved", "firing"]
    assert world.queued() == ["fired", "fired"]


def test_a_field_off_the_list_or_of_the_wrong_shape_goes_nowhere(world, hook, receiver):
    wrong = {"customer": "Zoë Private", "reason": "Free Text Private", "step": -1, "code": 1.5}
    wrong["bad name Private"] = 1
    hook.receipts({**LINE, **wrong, "asset": "EUR", "passes": "7"})
    world.deliver()

    line = receiver.accepted[0].body["alert"]["log"]
    assert (list(line["fields"]), line["dropped"]) == (["asset", "count", "order"], 6)
    assert "Private" not in world.dump() + receiver.accepted[0].raw.decode()
    assert world.get("/sources/prod")["dropped_fields"] == [
        "code",
        "customer",
        "passes",
        "reason",
        "step",
    ]


def test_the_list_can_be_changed(world, hook):
    world.patch("/sources/prod", {"allowed_fields": {"tenant": "name"}})

    event = hook.send({**LINE, "tenant": "acme"})

    assert event["labels"].keys() == {"tenant", "peer_ip", "peer_netgroup"}


def test_json_lines_keep_their_alerts_among_noise(hook):
    lines = [
        json.dumps(LINE),
        '{"message": "started"}',
        "a bare line",
        "",
        '{"message": "ALERT: two"}',
    ]

    assert hook.outcomes("\ufeff".join(["", "\r\n".join(lines)]).encode()) == [
        "notified",
        "notified",
        "refused",
    ]
    assert hook.receipts({"message": "not an ALERT: at the start"}) == []
    assert hook.raw(b"plain text")[0] == 400


def test_a_senders_own_digest_keeps_its_counts(world, hook, receiver):
    digest = {"id": ORDER, "type": "alert", "message": "ALERT: low", "created_at": 1700000000}
    hook.receipts({**digest, "fields": {"code": -5, "other": 1}, "dropped": 2, "repeats": 7})
    world.deliver()

    line = receiver.accepted[0].body["alert"]["log"]
    assert (line["fields"], line["dropped"], line["repeats"]) == ({"code": -5}, 3, 7)


def test_one_call_site_may_spend_only_a_tenth(world, hook):
    outcomes = hook.outcomes(distinct(150, "noisy.py:1") + distinct(1, "quiet.py:1"))

    assert outcomes == ["notified"] * 100 + ["capped"] * 50 + ["notified"]
    assert world.get("/sources/prod")["dropped_alerts"] == 50
    [page] = world.items("/alerts?source=guardrail")
    assert "noisy.py:1 reached its cap of 100" in page["summary"]


def test_the_daily_cap_survives_a_restart_pages_once_and_ends_at_midnight(world, hook):
    for site in range(10):
        hook.receipts(distinct(100, f"app.py:{site}"))
    world.restart()

    with capture_logs() as logs:
        assert hook.outcomes(distinct(2, "late.py:1")) + hook.outcomes(LINE) == ["capped"] * 3

    assert [line["event"] for line in logs if line["log_level"] == "warning"] == [
        "alert queue full; alerts are logged only until tomorrow"
    ]
    assert (world.count("/alerts?source=prod"), world.count("/alerts?source=guardrail")) == (
        1000,
        1,
    )
    world.advance("14h")
    assert hook.outcomes(LINE) == ["notified"]


def test_lines_over_the_cap_are_all_counted_when_they_come_side_by_side(world):
    hook = world.source("app", kind="log", daily_cap=1)
    bodies = [[{"message": f"ALERT: {batch} {n}"} for n in range(60)] for batch in range(12)]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(hook.receipts, bodies))

    assert world.get("/sources/app")["dropped_alerts"] == 12 * 60 - 1


def test_an_alert_that_was_closed_by_hand_stays_closed_for_its_hour(world, hook):
    first = hook.send(LINE)["alert_id"]
    world.post(f"/alerts/{first}/close")
    world.advance("44m")
    world.sweep("retention")

    assert hook.receipts(LINE) == [{"id": first, "outcome": "duplicate"}]
    assert world.queued() == ["fired", "resolved"]
    world.advance("1m")
    assert hook.outcomes(LINE) == ["notified"]
