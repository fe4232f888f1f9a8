import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from structlog.testing import capture_logs

from app.delivery.dispatcher import Dispatcher
from app.delivery.outbox.leasing import lease_due
from app.delivery.outbox.results import record_results
from app.domain.messages.model import Attempt, Failure
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("ops")


def fire_many(hook, count, prefix="Alert"):
    hook.receipts([{"name": f"{prefix}{n}"} for n in range(count)])


def states(world):
    return [delivery["state"] for delivery in world.items("/deliveries")]


def refusing(title, status):
    return lambda received: status if received.news[1].startswith(title) else 200


def abandon_everything(world, receiver):
    receiver.answer = lambda received: 500
    for wait in ("24h", "1m"):
        world.advance(wait)
        world.deliver()
    receiver.answer = lambda received: 200


@pytest.mark.parametrize(
    ("is_firing", "waits"),
    [(False, (2, 4, 8, 16, 32, 64, 128, 256, 300, 300)), (True, (2, 4, 8, 16, *[30] * 6))],
)
def test_retries_double_up_to_the_limit_with_a_fifth_of_jitter(
    world, hook, receiver, is_firing, waits
):
    receiver.answer = lambda received: 500
    hook.fire() if is_firing else world.post("/channels/ops/test")
    jitters = []
    for seconds in waits:
        world.deliver()
        [delivery] = world.items("/deliveries")
        waited = datetime.fromisoformat(delivery["not_before"]) - world.now
        jitters.append(waited / timedelta(seconds=seconds))
        world.advance(f"{seconds * 1200 + 1}ms")

    assert all(1 <= jitter <= 1.2 for jitter in jitters)
    assert len(set(jitters)) > 1
    assert [attempt.id for attempt in receiver.attempts] == [delivery["id"]] * 10


def test_a_resolve_never_overtakes_its_firing(world, hook, receiver):
    receiver.answer = lambda received: 400 if received.news == ("fired", "A") else 200
    hook.receipts([{"name": n, "status": s} for s in ("firing", "resolved") for n in "AB"])

    world.deliver()
    assert receiver.news() == [("fired", "B"), ("resolved", "B")]

    receiver.answer = lambda received: 200
    world.advance("3s")
    world.deliver()
    assert receiver.news()[2:] == [("fired", "A"), ("resolved", "A")]


def test_a_receiver_that_is_down_gets_one_probe_per_step(world, hook, receiver):
    receiver.answer = lambda received: 503
    fire_many(hook, 100)
    world.deliver()
    burst = len(receiver.attempts)
    assert burst <= 17

    for step, wait in enumerate(("5s", "10s", "20s"), start=1):
        world.advance(wait)
        world.deliver()
        world.deliver()
        assert len(receiver.attempts) == burst + step
    assert len({attempt.id for attempt in receiver.attempts}) == burst + 3
    status = world.get("/channels/ops")["status"]
    assert (status["pending"], status["failing"]) == (100, burst + 3)

    receiver.answer = lambda received: 200
    world.advance("40s")
    world.deliver()
    assert states(world) == ["delivered"] * 100
    assert world.get("/channels/ops")["status"]["last_error"] is None


def test_the_first_success_releases_messages_deep_in_their_backoff(world, hook, receiver):
    receiver.answer = lambda received: 503
    hook.fire("Old")
    for _ in range(9):
        world.advance("7m")
        world.deliver()

    receiver.answer = lambda received: 200
    hook.fire("New")
    world.deliver()

    assert receiver.news() == [("fired", "New"), ("fired", "Old")]


@pytest.mark.parametrize("status", [400, 500])
def test_a_refused_message_holds_back_no_other_alert(world, hook, receiver, status):
    receiver.answer = refusing("Poison", status)
    hook.fire("Poison")
    for round_number in range(9):
        world.advance("7m")
        world.deliver()
        if round_number % 4 == 0:
            hook.fire(f"Good{round_number}")
            world.deliver()
            assert receiver.news()[-1] == ("fired", f"Good{round_number}")


def test_retry_after_holds_the_whole_channel(world, hook, receiver):
    receiver.answer = lambda received: (429, {"Retry-After": "90"})
    hook.fire("A")
    world.deliver()
    receiver.answer = lambda received: 200
    hook.fire("B")

    world.advance("89s")
    world.deliver()
    assert receiver.accepted == []

    world.advance("1s")
    world.deliver()
    assert states(world) == ["delivered"] * 2


def test_after_the_window_each_message_gets_an_attempt_and_is_abandoned(world, hook, receiver):
    receiver.answer = lambda received: 500
    fire_many(hook, 150)
    hook.receipts([{"name": f"Alert{n}", "status": "resolved"} for n in range(150)])
    world.deliver()
    world.advance("24h")

    with capture_logs() as logs:
        world.deliver()

    deliveries = world.items("/deliveries")
    assert {delivery["state"] for delivery in deliveries} == {"abandoned"}
    assert {attempt.id for attempt in receiver.attempts} == {row["id"] for row in deliveries}
    given_up = [line for line in logs if line["event"] == "alert delivery abandoned after 24 hours"]
    assert len(given_up) == 300
    assert world.count("/alerts") == 150


def test_a_message_that_outlived_a_long_stop_gets_a_last_attempt(world, hook, receiver):
    hook.receipts([{"name": "StillFiring"}, {"name": "TooOld"}])
    hook.resolve("TooOld")
    world.advance("2d")
    hook.fire("Late")
    hook.resolve("Late")
    world.advance("6d1h")

    world.deliver()

    assert sorted(receiver.news()) == [
        ("fired", "Late"),
        ("fired", "StillFiring"),
        ("resolved", "Late"),
    ]
    assert states(world) == ["delivered", "abandoned", "abandoned", "delivered", "delivered"]


def test_a_replay_keeps_ids_and_never_reopens_a_resolved_alert(world, hook, receiver):
    for name in ("Open", "Over", "Again"):
        hook.fire(name)
    hook.resolve("Over")
    hook.resolve("Again")
    abandon_everything(world, receiver)
    assert states(world) == ["pending"] + ["abandoned"] * 4
    hook.fire("Again")

    assert world.post("/channels/ops/replay") == {"replayed": 1, "skipped": 3}
    world.deliver()

    assert sorted(receiver.news()) == [("fired", "Again"), ("fired", "Open"), ("resolved", "Over")]
    assert states(world) == ["delivered", "dropped", "dropped", "delivered", "dropped", "delivered"]


@pytest.mark.parametrize("how", ["deleted", "turned off"])
def test_messages_for_a_channel_that_is_gone_are_dropped(world, hook, receiver, how):
    hook.fire()
    if how == "deleted":
        world.delete("/channels/ops")
    else:
        world.patch("/channels/ops", {"enabled": False})
    hook.resolve()
    world.sweep("outbox")
    world.deliver()

    assert (set(states(world)), receiver.attempts) == ({"dropped"}, [])


def test_the_sweep_drops_rows_queued_while_their_channel_was_being_deleted(world, hook):
    hook.fire()
    world.sql("UPDATE deliveries SET channel = 'gone'")

    world.sweep("outbox")

    assert states(world) == ["dropped"]


def test_a_dead_workers_rows_are_taken_over_and_its_late_result_is_ignored(world, hook, receiver):
    hook.fire()
    channels = world.runtime.current_config().channels
    [lease] = world.runtime.run(lambda work: lease_due(work, [(channels["ops"], 9)], {}, world.now))
    world.deliver()
    assert receiver.attempts == []

    world.advance("15s")
    world.deliver()
    late = [Attempt(lease, Failure("connection failed"))]
    world.runtime.run(lambda work: record_results(work, late, channels, world.now))

    assert states(world) == ["delivered"]


def test_several_workers_send_each_message_once_and_in_order(world, hook, receiver):
    hook.receipts(
        [{"name": f"A{n}", "status": s} for s in ("firing", "resolved") for n in range(300)]
    )
    dispatchers = [Dispatcher(world.another_runtime()) for _ in range(3)]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda dispatcher: dispatcher.drain(60), dispatchers))

    news = receiver.news()
    assert len(news) == len(set(news)) == 600
    assert all(
        news.index(("fired", f"A{n}")) < news.index(("resolved", f"A{n}")) for n in range(300)
    )


def test_a_hanging_channel_does_not_hold_up_another(world, hook, receiver):
    # Longer than `eventually` waits, so that a timeout cannot be what lets the others through.
    world.channel(receiver, "hanging", timeout="5m")
    let_go = threading.Event()
    receiver.answer = lambda received: 200 if received.path == "/ops" or let_go.wait(300) else 500
    fire_many(hook, 50)

    with ThreadPoolExecutor(1) as pool:
        draining = pool.submit(world.deliver)
        try:
            eventually(lambda: len(receiver.news("/ops")) == 50)
            hook.fire("Later")
            eventually(lambda: ("fired", "Later") in receiver.news("/ops"))
            hanging = [attempt for attempt in receiver.attempts if attempt.path == "/hanging"]
        finally:
            let_go.set()
        draining.result()

    assert len(hanging) <= 17


def test_a_stopping_worker_finishes_its_sends_and_hands_the_rest_back(world, hook, receiver):
    let_go = threading.Event()
    receiver.answer = lambda received: 200 if let_go.wait(60) else 500
    fire_many(hook, 100)
    dispatcher = Dispatcher(world.runtime)
    eventually(lambda: dispatcher.drain(0.05) or receiver.attempts)

    let_go.set()
    dispatcher.stop()
    assert states(world).count("delivered") == len(receiver.accepted) == 16

    world.deliver()
    assert len(receiver.attempts) == 100
