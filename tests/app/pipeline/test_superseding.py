"""A new episode on top of an open one sends no resolve, and its own resolve closes both."""

import pytest

from tests.support.bodies import alert, group
from tests.support.services import PagerDuty


def kuma(world, status=0):
    time = f"{world.now:%Y-%m-%d %H:%M:%S}"
    heartbeat = {"monitorID": 7, "status": status, "time": time, "important": True}
    return {"heartbeat": heartbeat, "monitor": {"id": 7, "name": "Shop"}}


def healthchecks(world, status=0):
    return {"name": "backup", "status": "up" if status else "down", "now": world.now.isoformat()}


def alertmanager(world, status=0):
    ended = alert(status="resolved", ends=world.now)
    return group(ended if status else alert(starts=world.now))


SENDERS = {"uptime-kuma": kuma, "healthchecks": healthchecks, "alertmanager": alertmanager}


@pytest.mark.parametrize("kind", SENDERS)
def test_only_the_senders_resolve_is_sent(world, ops, receiver, kind):
    hook, body = world.source(kind=kind), SENDERS[kind]
    for status in (0, 0, 1):
        hook.send(body(world, status))
        world.deliver()
        world.advance("10m")

    assert [kind for kind, _ in receiver.news()] == ["fired", "fired", "resolved"]
    first, second = world.items("/alerts")
    assert (first["ending"], second["ending"]) == ("superseded", "resolved")
    assert world.sql("SELECT supersedes FROM alerts ORDER BY id") == [(None,), (first["id"],)]


def test_a_channel_that_got_only_the_first_episode_gets_the_last_resolve(world, hook, receiver):
    world.channel(receiver, "pager", min_severity="critical")
    for severity in ("critical", "warning", "warning"):
        hook.fire(severity=severity, starts_at=world.now.isoformat())
        world.deliver()
        world.advance("10m")

    hook.resolve()
    world.deliver()

    assert [kind for kind, _ in receiver.news()] == ["fired", "resolved"]


def test_uptime_kumas_still_down_leaves_an_acknowledged_alert_alone(world, ops):
    hook = world.source(kind="uptime-kuma")
    first = hook.send(kuma(world))["alert_id"]
    world.post(f"/alerts/{first}/acknowledge")
    world.advance("10m")

    assert hook.send(kuma(world))["alert_id"] == first
    assert world.queued() == ["fired"]
    hook.send(kuma(world, status=1))
    assert world.queued() == ["fired", "resolved"]


def test_a_new_flip_of_healthchecks_ends_an_acknowledgement(world, ops):
    hook = world.source(kind="healthchecks")
    world.post(f"/alerts/{hook.send(healthchecks(world))['alert_id']}/acknowledge")
    world.advance("10m")

    hook.send(healthchecks(world))

    assert world.queued() == ["fired", "fired"]


def test_an_inherited_incident_closes_even_if_the_new_episode_was_never_paged(world, receiver):
    pager, hook = PagerDuty(world, receiver), world.source(kind="alertmanager")
    pager.add_channel()
    hook.send(alertmanager(world))
    world.deliver()
    world.advance("10m")
    hook.send(alertmanager(world))
    hook.send(alertmanager(world, status=1))
    world.deliver()

    assert (pager.open, pager.opened) == (set(), 1)
