"""While an alert fires, each channel that was chosen has it or is still being tried."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from app.delivery.channel_queue import ChannelQueue
from app.delivery.dispatcher import Dispatcher
from tests.support.receiver import Receiver
from tests.support.services import PagerDuty, Slack
from tests.support.stored_config import spoil
from tests.support.waiting import eventually

LEASE_LEFT = "SELECT leased_until - tocsin_now() FROM deliveries"


def pass_time(world, step, times=1):
    for _ in range(times):
        world.advance(step)
        world.sweep("outbox")
        world.deliver()


def statuses(world):
    return [delivery["status"] for delivery in world.items("/deliveries")]


@pytest.mark.parametrize("status", [400, 403, 500, 503])
def test_a_firing_alert_outlasts_the_window_and_goes_within_a_minute(world, hook, receiver, status):
    world.channel(receiver, retry={"first": "10s", "max": "1h", "window": "1h"})
    receiver.answer = lambda received: status
    hook.fire()
    pass_time(world, "1h", 12)
    assert statuses(world) == ["failing"]

    receiver.answer = lambda received: 200
    pass_time(world, "44s")

    assert receiver.news() == [("fired", "DiskFull")]
    assert len({attempt.id for attempt in receiver.attempts}) == 1


def test_past_its_window_it_is_given_up_once_its_alert_ends(world, hook, receiver, ops):
    receiver.answer = lambda received: 503
    hook.fire()
    pass_time(world, "13h", 2)
    hook.resolve()
    receiver.answer = lambda received: 200
    pass_time(world, "1m", 2)

    assert (statuses(world), receiver.news()) == (
        ["gave up", "delivered"],
        [("resolved", "DiskFull")],
    )


def test_an_acknowledgement_rests_it_until_that_lapses(world, hook, receiver):
    slack = Slack(world, receiver)
    slack.add_channel()
    slack.next_answers = [403]
    alert_id = hook.fire()["alert_id"]
    pass_time(world, "10s")
    world.post(f"/alerts/{alert_id}/acknowledge")
    pass_time(world, "1h", 2)
    assert (statuses(world), slack.texts) == (["withdrawn", "withdrawn"], [])

    pass_time(world, "22h")
    assert (statuses(world), len(slack.texts)) == (["delivered", "withdrawn"], 1)


def test_a_channel_that_is_turned_off_and_on_gets_what_still_fires(world, hook, receiver, ops):
    hook.fire("Fires")
    hook.fire("Ends")
    world.patch("/channels/ops", {"enabled": False})
    hook.resolve("Ends")
    pass_time(world, "3d")
    world.patch("/channels/ops", {"enabled": True})
    pass_time(world, "5s")

    assert [(one.id, *one.news) for one in receiver.accepted] == [(1, "fired", "Fires")]


def test_an_incident_whose_alert_ended_while_its_channel_was_off_closes(world, hook, receiver):
    pager = PagerDuty(world, receiver)
    pager.add_channel()
    hook.fire()
    world.deliver()
    world.patch("/channels/ops", {"enabled": False})
    hook.resolve()
    pass_time(world, "3d")
    world.patch("/channels/ops", {"enabled": True})
    pass_time(world, "5s")

    assert (pager.open, pager.opened) == (set(), 1)


def test_a_channel_that_is_on_again_gets_what_fired_or_rose_while_it_was_off(world, hook, receiver):
    world.channel(receiver)
    hook.receipts([{"name": "Rises"}, {"name": "Unchanged"}])
    world.deliver()
    world.patch("/channels/ops", {"enabled": False})
    pass_time(world, "1m")
    events = [hook.fire(name, severity="critical") for name in ("Rises", "New", "Ends")]
    hook.resolve("Ends")
    assert {one["reason"] for one in events} == {
        "not sent while these channels are turned off: ops"
    }

    world.patch("/channels/ops", {"enabled": True})
    pass_time(world, "5s", 2)

    assert sorted(receiver.news()[2:]) == [("fired", "New"), ("fired", "Rises")]


@pytest.mark.parametrize("channels", [["ops"], ["ops", "other"]])
def test_so_does_one_that_only_a_rule_chooses(world, hook, receiver, channels):
    world.channel(receiver, min_severity=None, enabled=False)
    world.channel(receiver, "other", min_severity=None)
    world.rule(channels=channels)
    hook.fire()
    world.patch("/channels/ops", {"enabled": True})
    world.sweep("outbox")
    world.sweep("review")
    world.deliver()

    assert receiver.news("/ops") == [("fired", "DiskFull")]


def test_an_incident_that_fired_again_while_its_channel_was_off_stays_open(world, hook, receiver):
    pager = PagerDuty(world, receiver)
    pager.add_channel()
    hook.fire()
    world.deliver()
    world.patch("/channels/ops", {"enabled": False})
    hook.resolve()
    hook.fire()
    pass_time(world, "3s")
    world.patch("/channels/ops", {"enabled": True})
    pass_time(world, "5s")

    assert [body["event_action"] for body in pager.bodies] == ["trigger", "trigger"]


@pytest.mark.parametrize("kind", ["slack", "webhook"])
def test_one_alert_that_the_receiver_fails_does_not_block_its_group(world, hook, receiver, kind):
    url = world.secret("URL", receiver.url)
    world.post("/channels", {"name": "ops", "kind": kind, "url_ref": url, "group_by": ["name"]})
    receiver.answer = lambda received: 500 if b"poison" in received.raw else 200
    hook.fire("Mixed", host="a", summary="poison")
    hook.fire("Mixed", host="b", severity="critical")
    pass_time(world, "10s")
    hook.fire("Other")
    pass_time(world, "5s", 8)

    assert statuses(world)[1] == "delivered"


def test_a_wait_that_the_receiver_asks_for_is_explained(world, hook, receiver, ops):
    receiver.answer = lambda received: (429, {"Retry-After": "600"})
    hook.fire()
    world.deliver()

    wait = f"the receiver asked for a wait until {world.at('10m'):%H:%M:%S} UTC"
    assert hook.fire("Later")["reason"] == f"queued for ops ({wait})"


def test_a_new_channel_with_an_old_name_revives_nothing(world, hook, receiver, ops):
    hook.fire()
    world.patch("/channels/ops", {"enabled": False})
    world.delete("/channels/ops")
    world.channel(receiver)
    pass_time(world, "1m")

    assert receiver.attempts == []


def test_an_unreadable_channels_messages_wait_and_its_fallback_takes_over(world, hook, receiver):
    world.channel(receiver, "spare", min_severity=None)
    world.channel(receiver, fallback="spare")
    spec = spoil(world, "channel", "ops")
    hook.fire()
    world.sweep("fallback")
    pass_time(world, "1h")
    assert (receiver.news("/ops"), receiver.news("/spare")) == ([], [("fired", "DiskFull")])

    world.post("/channels", spec)
    pass_time(world, "1s")
    assert receiver.news("/ops") == [("fired", "DiskFull")]


@pytest.mark.parametrize("severity", ["warning", "critical"])
def test_messages_that_a_working_receiver_fails_hold_back_no_other(
    world, hook, receiver, ops, severity
):
    receiver.answer = lambda received: 500 if received.news[1].startswith("Poison") else 200
    hook.receipts([{"name": f"Poison{number}", "severity": severity} for number in range(30)])
    for minutes in range(3):
        pass_time(world, "9s", 1 + 6 * minutes)
        hook.fire(f"Good{minutes}", severity="critical")
        pass_time(world, "9s")
        assert receiver.news()[-1] == ("fired", f"Good{minutes}")


def test_a_backlog_is_not_slowed_by_messages_that_keep_failing(world, hook, receiver, ops):
    receiver.answer = lambda received: 500 if received.news[1].startswith("Poison") else 200
    hook.receipts([{"name": f"Poison{number}"} for number in range(10)])
    pass_time(world, "1m", 3)
    before = len(receiver.attempts)
    hook.receipts([{"name": f"Good{number}"} for number in range(200)])
    pass_time(world, "9s", 2)

    assert len(receiver.accepted) == 200
    assert len(receiver.attempts) - before < 250


def test_a_refused_message_gives_way_to_its_own_alerts_rise(world, hook, receiver, ops):
    receiver.answer = lambda received: 400 if b"warning" in received.raw else 200
    hook.fire(severity="warning")
    pass_time(world, "1m", 2)
    hook.fire(severity="critical")
    pass_time(world, "44s")

    assert statuses(world) == ["gave up", "delivered"]


@pytest.mark.parametrize("how", ["replay", "save"])
def test_replaying_or_saving_a_channel_retries_at_once(world, hook, receiver, ops, how):
    receiver.answer = lambda received: 503
    hook.receipts([{"name": "A"}, {"name": "B"}])
    pass_time(world, "1m", 6)
    receiver.answer = lambda received: 200

    world.post("/channels/ops/replay") if how == "replay" else world.patch("/channels/ops", {})
    world.deliver()

    assert len(receiver.accepted) == 2


def test_a_channel_has_its_own_timeout_and_says_when_it_ran_out(world, hook, receiver):
    assert world.channel(receiver)["timeout"] == "15s"
    world.patch("/channels/ops", {"timeout": "1s"})
    let_go = threading.Event()
    receiver.answer = lambda received: 200 if let_go.wait(60) else 500
    hook.fire()
    world.deliver()
    let_go.set()

    assert world.items("/deliveries")[0]["detail"] == "no answer in time"


def test_a_silent_nameserver_and_a_slow_receiver_are_waited_for(world, hook, monkeypatch):
    plain = Receiver().start()
    world.post(
        "/channels", {"name": "ops", "kind": "webhook", "url": f"http://localhost:{plain.port}"}
    )
    answers = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 0))]
    # libcurl and the resolver keep their own time, so this one wait is real.
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: time.sleep(5.1) or answers)
    plain.answer = lambda received: time.sleep(5.5) or 200
    hook.fire()
    Dispatcher(world.runtime).drain(60)
    plain.stop()

    assert (statuses(world), len(plain.attempts)) == (["delivered"], 1)


def test_a_send_in_flight_keeps_its_lease(world, hook, receiver, ops, monkeypatch):
    monkeypatch.setattr(ChannelQueue, "expiring", property(lambda queue: [*queue.in_flight]))
    let_go = threading.Event()
    receiver.answer = lambda received: 200 if let_go.wait(60) else 500
    hook.fire()
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(world.deliver)
        eventually(lambda: receiver.attempts)
        for _ in range(3):
            world.advance("10s")
            eventually(lambda: world.sql(LEASE_LEFT) == [(timedelta(seconds=15),)])
        let_go.set()
        sending.result()

    assert len(receiver.attempts) == 1
