import threading

import pytest

from app.delivery.contacts.leasing import lease_for_contacts
from app.delivery.dispatcher import Dispatcher
from app.domain.alerts.flapping import FIRINGS_TO_FLAP
from app.domain.channels.webhook.channel import WebhookChannel
from app.domain.messages.model import DeliveryKind
from app.domain.messages.people import CALLS
from tests.support.contacts import (
    REASON,
    add_person,
    count_unreached,
    deliver_after,
    page,
    queue,
    rows_of,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("p1")


@pytest.fixture
def calls(monkeypatch):
    """The webhook stands for a kind that calls a phone."""
    monkeypatch.setattr(WebhookChannel, "rings", True)
    monkeypatch.setattr(WebhookChannel, "limit_per_person", CALLS)


def statuses(world, person="p1"):
    return [(row["kind"], row["status"]) for row in rows_of(world, person)]


def test_a_page_names_its_person_its_reason_and_its_link(world, hook, receiver):
    world.channel(receiver)
    page(world, hook)
    deliver_after(world)
    by_path = {one.path: one.body for one in receiver.accepted}
    assert by_path["/app"]["recipient"] == {"person": "p1", "to": "address-of-p1"}
    assert by_path["/app"]["reason"] == REASON
    assert "/hook/ack/" in by_path["/app"]["alert"]["acknowledgeUrl"]
    assert "/hook/ack/" not in str(by_path["/ops"])
    assert "recipient" not in by_path["/ops"]
    assert "address-of-p1" not in str(world.items("/deliveries"))


def test_a_hanging_address_holds_up_no_one(world, hook, receiver):
    released = threading.Event()
    receiver.answer = lambda got: 200 if b"of-p2" in got.raw or released.wait(60) else 500
    add_person(world, "p2")
    alert_id = page(world, hook)
    world.advance("1s")
    dispatcher = Dispatcher(world.runtime)
    eventually(lambda: dispatcher.drain(0.05) or receiver.attempts)
    queue(world, [alert_id], "p2")
    world.advance("1s")
    eventually(lambda: dispatcher.drain(0.05) or statuses(world, "p2") == [("fired", "delivered")])
    assert statuses(world) == [("fired", "queued")]
    released.set()
    dispatcher.stop()
    assert statuses(world) == [("fired", "delivered")]


def test_a_failing_address_is_retried_for_days_and_leaves_its_channel_healthy(
    world, hook, receiver
):
    receiver.answer = lambda got: 503 if b"of-p1" in got.raw else 200
    add_person(world, "p2")
    alert_id = page(world, hook)
    deliver_after(world)
    assert count_unreached(world) == 0
    deliver_after(world, "3s")
    assert count_unreached(world) == 1
    assert world.get("/channels/app")["status"]["last_error"] is None
    queue(world, [alert_id], "p2")
    deliver_after(world, "9d")
    assert (statuses(world), statuses(world, "p2")) == (
        [("fired", "failing")],
        [("fired", "delivered")],
    )
    receiver.answer = lambda got: 200
    deliver_after(world, "40s")
    assert statuses(world) == [("fired", "delivered")]


def test_a_page_that_a_killed_worker_had_taken_is_sent(world, hook, receiver):
    page(world, hook)
    world.advance("1s")
    taken = world.runtime.run(lambda work: lease_for_contacts(work, work.config(), 1, work.now()))
    assert len(taken.leases) == 1
    deliver_after(world, "5s")
    assert receiver.attempts == []
    deliver_after(world, "11s")
    assert receiver.news() == [("fired", "DiskFull")]


@pytest.mark.parametrize("ending", ["acknowledge", "silence", "resolve"])
def test_a_waiting_page_is_withdrawn(world, hook, receiver, ending):
    alert_id = page(world, hook)
    if ending == "acknowledge":
        world.post(f"/alerts/{alert_id}/acknowledge")
    elif ending == "silence":
        world.silence(name="DiskFull")
    else:
        hook.resolve()
        queue(world, [alert_id], kind=DeliveryKind.RESOLVED)
    deliver_after(world)
    assert receiver.attempts == []
    assert {status for _, status in statuses(world)} == {"withdrawn"}


def test_a_silenced_page_leaves_when_the_silence_ends(world, hook, receiver):
    page(world, hook)
    world.silence("10m", name="DiskFull")
    deliver_after(world)
    world.advance("10m")
    world.sweep("outbox")
    deliver_after(world)
    assert receiver.news() == [("fired", "DiskFull")]


def test_an_old_resolve_never_arrives_after_a_new_page(world, hook, receiver):
    first = page(world, hook)
    deliver_after(world)
    hook.resolve()
    queue(world, [first], kind=DeliveryKind.RESOLVED)
    page(world, hook)
    deliver_after(world)
    deliver_after(world, "1m")
    assert [kind for kind, _ in receiver.news()] == ["fired", "fired"]


def test_a_channel_that_is_off_fails_at_once_and_sends_when_it_is_on(world, hook, receiver):
    page(world, hook)
    world.patch("/channels/app", {"enabled": False})
    deliver_after(world)
    assert count_unreached(world) == 1
    assert rows_of(world)[0]["detail"] == "the channel is turned off"
    world.patch("/channels/app", {"enabled": True})
    world.deliver()
    assert receiver.news() == [("fired", "DiskFull")]


def test_a_page_follows_a_corrected_address(world, hook, receiver):
    receiver.answer = lambda got: 404 if b"of-p1" in got.raw else 200
    page(world, hook)
    deliver_after(world)
    world.patch("/people/p1", {"contacts": [{"channel": "app", "to": "corrected"}]})
    deliver_after(world, "3s")
    deliver_after(world)
    assert [one.body["recipient"]["to"] for one in receiver.accepted] == ["corrected"]


def test_a_page_for_a_deleted_channel_counts_as_failed(world, hook, receiver):
    page(world, hook)
    world.patch("/people/p1", {"contacts": []})
    world.delete("/channels/app")
    deliver_after(world)
    assert (statuses(world), count_unreached(world)) == ([("fired", "withdrawn")], 1)


def test_the_fallback_takes_over_without_the_link(world, hook, receiver):
    receiver.answer = lambda got: 503 if got.path == "/app" else 200
    world.channel(receiver, "spare", min_severity=None)
    world.patch("/channels/app", {"fallback": "spare"})
    page(world, hook)
    deliver_after(world)
    deliver_after(world, "3s")
    assert receiver.news("/spare") == [("fired", "DiskFull")]
    assert b"/hook/ack/" not in receiver.accepted[0].raw
    assert "for p1: HTTP 503" in world.items("/deliveries?channel=spare")[0]["note"]


def test_a_storm_is_one_page_and_its_stragglers_one_more(world, hook, receiver):
    hook.receipts([{"name": "Down", "host": f"h{n}", "severity": "critical"} for n in range(200)])
    ids = [row.id for row in world.sql("SELECT id FROM alerts")]
    for start in range(0, 200, 50):
        queue(world, ids[start : start + 50])
        deliver_after(world, "500ms")
    deliver_after(world)
    assert [len(one.body["messages"]) for one in receiver.accepted] == [200]
    for name in "ABC":
        page(world, hook, name)
        deliver_after(world, "5s")
    assert len(receiver.accepted) == 1
    deliver_after(world, "15s")
    assert [len(one.body["messages"]) for one in receiver.accepted] == [200, 3]


def test_a_critical_does_not_wait_behind_a_storm_of_warnings(world, hook, receiver):
    hook.receipts([{"name": "Slow", "host": f"h{n}", "severity": "warning"} for n in range(20)])
    queue(world, [row.id for row in world.sql("SELECT id FROM alerts")])
    deliver_after(world)
    page(world, hook)
    deliver_after(world)
    assert receiver.accepted[-1].news == ("fired", "DiskFull")


@pytest.mark.usefixtures("calls")
def test_a_call_over_the_limit_counts_as_failed_and_is_made_later(world, hook, receiver):
    for number in range(CALLS.most + 1):
        page(world, hook, f"Alert{number}")
        deliver_after(world, "1m")
    assert (len(receiver.accepted), count_unreached(world)) == (CALLS.most, 1)
    assert "over the limit of 5 calls in 15m" in {row["detail"] for row in rows_of(world)}
    deliver_after(world, "11m")
    assert len(receiver.accepted) == CALLS.most + 1


@pytest.mark.usefixtures("calls")
def test_refused_calls_do_not_use_up_the_limit(world, hook, receiver):
    receiver.answer = lambda got: 503 if len(receiver.attempts) <= CALLS.most else 200
    page(world, hook)
    for _ in range(CALLS.most + 1):
        deliver_after(world, "40s")
    assert len(receiver.accepted) == 1


@pytest.mark.usefixtures("calls")
def test_a_resolve_never_causes_a_call(world, hook, receiver):
    alert_id = page(world, hook)
    deliver_after(world)
    hook.resolve()
    queue(world, [alert_id], kind=DeliveryKind.RESOLVED)
    deliver_after(world)
    assert receiver.news() == [("fired", "DiskFull")]


def test_a_storm_too_large_for_one_message_is_sent_whole(world, hook, receiver, monkeypatch):
    monkeypatch.setattr("app.delivery.contacts.leasing.MOST_ROWS", 10)
    hook.receipts([{"name": "Down", "host": f"h{n}", "severity": "critical"} for n in range(25)])
    queue(world, [row.id for row in world.sql("SELECT id FROM alerts")])
    for wait in ("1s", "30s", "30s"):
        deliver_after(world, wait)
    assert [len(one.body["messages"]) for one in receiver.accepted] == [10, 10, 5]


def test_a_page_is_still_sent_between_two_flaps(world, hook, receiver):
    for _ in range(FIRINGS_TO_FLAP):
        hook.fire(severity="critical")
        hook.resolve()
        world.advance("1m")
    page(world, hook)
    hook.resolve()
    deliver_after(world)
    assert receiver.news() == [("fired", "DiskFull")]


@pytest.mark.usefixtures("calls")
def test_tests_leave_calls_for_pages(world, hook, receiver):
    for _ in range(CALLS.most):
        world.post("/people/p1/test")
        deliver_after(world)
    assert "kept for pages" in world.get("/people/p1")["contact_status"][0]["last_error"]
    page(world, hook)
    deliver_after(world)
    assert [kind for kind, _ in receiver.news()] == ["test", "test", "test", "fired"]
