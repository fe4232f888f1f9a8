import json

import pytest

from tests.support.bodies import sample

FORM = sample("uptime-kuma/form-data-down.multipart")
FORM_TYPE = {"Content-Type": "multipart/form-data; boundary=" + FORM.split()[0][2:].decode()}


@pytest.fixture
def hook(world, ops):
    return world.source(kind="uptime-kuma")


def down(heartbeat=None, **monitor):
    body = json.loads(sample("uptime-kuma/http-down.json"))
    body["heartbeat"].update(heartbeat or {})
    body["monitor"].update(monitor)
    return body


def test_up_resolves_down_by_the_monitors_id(world, hook):
    hook.send(down(name="An older name"))
    hook.send(sample("uptime-kuma/http-up.json"))

    assert world.queued() == ["fired", "resolved"]


def test_a_reminder_stays_in_its_episode_and_a_new_state_change_does_not(world, hook):
    first = hook.send(down())["alert_id"]
    world.advance("1h")

    assert hook.send(down({"important": False, "time": "2026-03-04 09:15:30"}))["alert_id"] == first
    assert hook.send(down())["alert_id"] != first


@pytest.mark.parametrize(
    ("monitor", "host"),
    [
        ({"type": "http", "hostname": "left.over"}, "shop.example.com"),
        ({"type": "port", "hostname": "db.lan"}, "db.lan"),
        ({"type": "push"}, ""),
        ({"type": "docker", "url": "https://"}, ""),
        ({"url": "https://bob:hunter2@shop.example.com/"}, "shop.example.com"),
    ],
)
def test_the_monitors_type_says_where_its_address_is(world, hook, monitor, host):
    assert hook.send(down(**monitor))["host"] == host
    assert "hunter2" not in world.dump()


def test_tags_become_labels_and_may_set_the_severity(hook):
    event = hook.send(
        down(tags=[{"name": "prod", "value": ""}, {"name": "severity", "value": "low"}])
    )

    assert (event["labels"]["prod"], event["severity"]) == ("true", "info")


def test_notices_are_separate_alerts_that_close_by_themselves(world, hook):
    for name in ("certificate-notice", "test-button"):
        hook.send(sample(f"uptime-kuma/{name}.json"))
    assert world.count("/alerts?state=firing") == 2

    world.advance("24h")
    world.sweep("expiry")

    assert world.count("/alerts?state=firing") == 0


def test_form_data_is_read_with_either_line_end_and_refused_when_broken(hook):
    assert hook.raw(FORM.replace(b"\r\n", b"\n"), FORM_TYPE)[0] == 200
    assert hook.raw(FORM[:200], FORM_TYPE)[0] == 400
    assert hook.raw(FORM, {"Content-Type": "multipart/form-data"})[0] == 400
    assert hook.raw(FORM.replace(b'"data"', b'"x"'), FORM_TYPE)[0] == 200
