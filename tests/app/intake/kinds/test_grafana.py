import hmac
import time

import pytest

from tests.support.bodies import alert, group, sample

BODY = sample("grafana/firing.json")


@pytest.fixture
def hook(world):
    return world.source(kind="grafana", require_signature=True)


def signed(hook, timestamp=None, body=BODY):
    message = body if timestamp is None else f"{timestamp}:".encode() + body
    digest = hmac.digest(hook.signing_secret.encode(), message, "sha256").hex()
    stamp = {} if timestamp is None else {"X-Grafana-Alerting-Timestamp": str(timestamp)}
    return {"X-Grafana-Alerting-Signature": digest, **stamp}


def test_its_own_signature_is_accepted_with_or_without_a_timestamp(hook):
    assert hook.raw(BODY, signed(hook))[0] == 200
    assert hook.raw(BODY, signed(hook, int(time.time())))[0] == 200


def test_a_wrong_missing_or_replayed_signature_is_refused(hook):
    assert hook.raw(BODY + b" ", signed(hook))[0] == 401
    assert hook.raw(BODY)[0] == 401
    assert "clock" in hook.raw(BODY, signed(hook, int(time.time()) - 3600))[1]["message"]


def test_the_signatures_header_can_be_renamed(world, hook):
    world.patch("/sources/prod", {"signature_header": "X-Sig"})

    assert hook.raw(BODY, {"X-Sig": signed(hook)["X-Grafana-Alerting-Signature"]})[0] == 200


def test_its_fingerprint_joins_a_resolve_to_its_firing(world):
    hook = world.source(kind="grafana")

    assert hook.send(BODY)["annotations"]["values"] == '{"A":93.25,"C":1}'
    hook.send(sample("grafana/resolved-missing-series.json"))

    assert [stored["state"] for stored in world.items("/alerts")] == ["resolved"]


def test_the_test_buttons_alert_closes_by_itself(world):
    world.source(kind="grafana").send(group(alert("TestAlert", instance="Grafana")))

    world.advance("24h")
    world.sweep("expiry")

    assert world.count("/alerts?state=firing") == 0
