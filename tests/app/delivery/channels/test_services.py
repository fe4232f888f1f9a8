"""What every chat and paging service is promised."""

import pytest

from tests.support.bodies import awkward_alert
from tests.support.services import PAGERS, SERVICES, TOKEN, GoAlert, Slack, Telegram

every_service = pytest.mark.parametrize("service", SERVICES, indirect=True)
every_pager = pytest.mark.parametrize("service", PAGERS, indirect=True)


@pytest.fixture
def service(request, world, receiver):
    started = request.param(world, receiver)
    yield started
    assert started.problems == []


def deliver_after(world, duration):
    world.advance(duration)
    world.deliver()


def states(world):
    return [delivery["state"] for delivery in world.items("/deliveries")]


@every_service
def test_the_default_message_says_what_where_since_when_and_where_to_look(world, hook, service):
    world.restart(public_url="https://tocsin.example")
    service.add_channel()
    started = world.at("-10m")
    links = {
        "url": "https://prom.example/g",
        "annotations": {"runbook_url": "https://wiki.example/r"},
    }
    fired = hook.fire(
        host="db-1", severity="critical", summary="97% used", starts_at=started.isoformat(), **links
    )
    deliver_after(world, "10s")
    hook.resolve(host="db-1")
    deliver_after(world, "1m")

    firing, resolved = service.texts
    assert "Critical: DiskFull on db-1" in firing and "97% used" in firing
    assert f"Since {started:%Y-%m-%d %H:%M} UTC" in firing
    assert "https://prom.example/g" in firing and "https://wiki.example/r" in firing
    assert f"https://tocsin.example/alerts/{fired['alert_id']}" in firing
    assert "Resolved" in resolved
    assert TOKEN not in world.dump()


@every_service
@pytest.mark.parametrize("filler", ["😀", '*"\\<&\n'])
def test_markup_stays_text_and_long_text_is_cut(world, hook, service, filler):
    service.add_channel()
    hook.send(awkward_alert(filler))
    deliver_after(world, "10s")
    template = "{{ alert.name }}\n{% for a in alerts %}{{ a.summary }}{{ a.labels }}{% endfor %}"
    world.patch("/channels/ops", {"template": template})
    hook.send({**awkward_alert(filler), "fingerprint": "another"})
    deliver_after(world, "1m")

    assert states(world) == ["delivered"] * 2
    for text in service.texts:
        assert "*bold* _it_" in text and "…" in text
        assert not any(part in text for part in ("javascript:", "\x1b", "\u202e", "\r"))


@every_service
def test_a_storm_keeps_to_the_rate_limit(world, hook, service):
    service.add_channel(group_by=None)
    hook.receipts([{"name": f"Alert{number}"} for number in range(150)])

    for _ in range(130):
        deliver_after(world, "520ms")

    most, seconds = service.rate or (150, 60)
    assert len(service.bodies) >= min(most * 60 / seconds * 0.45, 150)


@every_service
def test_a_429_is_waited_out(world, hook, service):
    service.add_channel(group_by=None)
    service.next_answers = [service.too_many(90)]
    hook.fire()
    world.deliver()
    hook.fire("Later")

    deliver_after(world, "89s")
    assert service.bodies == []
    deliver_after(world, "1s")
    deliver_after(world, "4s")
    assert states(world) == ["delivered"] * 2


@every_service
@pytest.mark.parametrize(("status", "state"), [(404, "abandoned"), (503, "delivered")])
def test_a_test_message_is_retried_only_after_passing_errors(world, service, status, state):
    service.add_channel(group_by=None)
    service.next_answers = [status]
    world.post("/channels/ops/test")
    world.deliver()
    assert world.get("/channels/ops")["status"]["last_error"] == f"HTTP {status}"

    deliver_after(world, "1m")
    assert states(world)[0] == state
    world.post("/channels/ops/replay")
    world.deliver()
    assert len(service.bodies) == 1


@every_service
@pytest.mark.parametrize("status", [403, 404])
def test_a_firing_and_its_resolve_outlast_a_refusal(world, hook, service, status):
    service.add_channel(group_by=None)
    for send in (hook.fire, hook.resolve):
        service.next_answers = [status]
        send()
        deliver_after(world, "1m")
        deliver_after(world, "15s")

    assert (states(world), len(service.bodies)) == (["delivered"] * 2, 2)


@every_service
def test_a_refused_body_is_sent_again_in_its_plainest_form(world, hook, service):
    world.restart(public_url="https://tocsin.example")
    service.add_channel(group_by=None)
    service.next_answers = [400]
    alert_id = hook.send({**awkward_alert("😀"), "name": "DiskFull", "host": "db-1"})["alert_id"]
    world.deliver()
    deliver_after(world, "4s")

    [text], [delivery] = service.texts, world.items("/deliveries")
    assert "Critical: DiskFull on db-1" in text and f"tocsin.example/alerts/{alert_id}" in text
    assert len(service.receiver.accepted[0].raw) < 600
    assert (delivery["status"], delivery["attempts"]) == ("delivered", 2)
    assert delivery["detail"].startswith("as a plain message")


@pytest.mark.parametrize("service", [Slack], indirect=True)
def test_slacks_200_is_believed_only_if_its_body_agrees(world, hook, service):
    service.add_channel(group_by=None)
    service.next_answers = [
        (200, {}, b'{"ok": false, "error": "not_in_channel"}'),
        (200, {}, b'{"ok": true, "ts": "1799000000.000100"}'),
    ]
    hook.fire()
    world.deliver()
    [delivery] = world.items("/deliveries")
    assert (delivery["status"], delivery["detail"]) == (
        "failing",
        "Slack refused it: not_in_channel. Invite the app to the Slack channel",
    )

    deliver_after(world, "3s")
    [delivery] = world.items("/deliveries")
    assert (delivery["status"], delivery["message_id"]) == ("delivered", "1799000000.000100")


@pytest.mark.parametrize("service", [GoAlert], indirect=True)
def test_goalerts_limit_on_open_alerts_passes(world, hook, service):
    service.add_channel()
    service.next_answers = [409]
    hook.fire()
    world.deliver()
    deliver_after(world, "3s")

    assert states(world) == ["delivered"]


@pytest.mark.parametrize("service", [Telegram], indirect=True)
def test_a_telegram_chat_that_moved_names_its_new_id(world, service):
    service.add_channel()
    service.next_answers = [(400, {}, b'{"parameters": {"migrate_to_chat_id": -100456}}')]
    world.post("/channels/ops/test")
    world.deliver()

    assert world.get("/channels/ops")["status"]["last_error"].endswith("set chat_id to -100456")


@every_pager
@pytest.mark.parametrize("ending", ["resolved", "closed", "expired"])
def test_an_incident_closes_however_its_alert_ends(world, service, ending):
    hook = world.source(resolve_after="1h")
    service.add_channel()
    alert_id = hook.fire(severity="warning")["alert_id"]
    hook.fire(severity="critical")
    world.deliver()
    assert (len(service.open), len(service.bodies)) == (1, 2)

    if ending == "resolved":
        hook.resolve()
    elif ending == "closed":
        world.post(f"/alerts/{alert_id}/close")
    else:
        world.advance("1h")
        world.sweep("expiry")
    world.deliver()
    assert (service.open, service.opened) == (set(), 1)


@every_pager
def test_a_pager_receives_critical_alerts_and_again_every_four_hours(world, hook, service):
    world.post("/channels", {"name": "ops", "kind": service.kind, **service.settings()})
    hook.fire("Minor")
    hook.fire("Major", severity="critical")
    for _ in range(4):
        world.deliver()
        world.advance("2h")
        world.sweep("escalation")

    assert world.queued() == ["fired", "reminder", "reminder"]
    assert service.opened == 1


@every_pager
def test_a_test_incident_closes_by_itself(world, service):
    service.add_channel()
    world.post("/channels/ops/test")
    world.deliver()
    assert len(service.open) == 1

    deliver_after(world, "5m")
    assert service.open == set()


@every_pager
def test_a_grouped_incident_closes_with_its_last_alert(world, hook, service):
    service.add_channel(group_by=["name"])
    hook.receipts([{"name": "Down", "host": host} for host in "ab"])
    deliver_after(world, "10s")
    hook.resolve("Down", host="a")
    deliver_after(world, "1m")
    assert len(service.open) == 1

    hook.resolve("Down", host="b")
    deliver_after(world, "1m")
    assert (service.open, service.opened) == (set(), 1)


@every_pager
def test_consecutive_hours_of_a_log_alert_are_one_incident(world, service, monkeypatch):
    service.add_channel()
    logs = world.source("logs", "log")
    world.set_clock(world.now.replace(minute=20))
    for _ in range(3):
        monkeypatch.setattr("app.intake.hooks.datetime", StoppedAt(world.now))
        logs.send({"msg": "ALERT: the queue is full"})
        for _ in range(6):
            deliver_after(world, "10m")
            world.sweep("expiry")
            assert len(service.open) == 1

    deliver_after(world, "1h")
    assert (service.open, service.opened) == (set(), 1)


class StoppedAt:
    """A log line's hour comes from the API's own clock."""

    def __init__(self, moment):
        self.now = lambda zone: moment
