import os
import signal
import threading
from datetime import timedelta

import pytest

from app.maintenance.sweeps import SWEEPS
from app.store.runtime import WorkerTask
from tests.support.servers import running_redis
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def redis():
    # Celery reads its broker's address when `tasks` is first imported.
    with running_redis() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOCSIN_REDIS_URL", server.url)
        import tasks.celery

        patch.setitem(tasks.celery.app.conf, "broker_url", server.url)
        yield server


@pytest.fixture
def broker(redis):
    from tasks.broker import Broker

    connected = Broker()
    connected.redis.flushall()
    yield connected
    connected.close()


def test_at_most_one_tick_waits_for_each_sweep(broker):
    for _ in range(5):
        for task in ("sweeps.expiry", "sweeps.outbox", "deliveries.drain"):
            broker.send_once(task)

    assert (broker.redis.llen("sweeps"), broker.redis.llen("deliveries")) == (2, 1)


def test_every_sweep_is_scheduled(redis):
    import celeryconfig

    assert celeryconfig.beat_schedule.keys() == SWEEPS.keys()


def test_a_new_beat_starts_the_frequent_sweeps_at_once(broker):
    from tasks.beat import TickScheduler
    from tasks.celery import app

    schedule = TickScheduler(app).schedule

    assert schedule["outbox"].is_due().is_due
    assert not schedule["monitors"].is_due().is_due


def test_one_worker_at_a_time_holds_a_sweep(broker, monkeypatch):
    from tasks.single_flight import single_flight

    # This thread may still be connected to the server of an earlier test.
    monkeypatch.setattr("tasks.single_flight._this_thread.broker", broker)

    with single_flight("expiry") as first, single_flight("expiry") as second:
        assert (first, second) == (True, False)
        with single_flight("outbox") as other_sweep:
            assert other_sweep
    with single_flight("expiry") as later:
        assert later
        broker.redis.flushall()


def test_a_sweep_keeps_its_lock_while_it_works(broker, monkeypatch):
    from tasks import single_flight as locks

    monkeypatch.setattr("app.store.sweeps.renewal.RENEW_SECONDS", 0.01)
    monkeypatch.setattr(locks, "HOLD_FOR", timedelta(hours=1))
    with locks.single_flight("checks"):
        # As if most of its time had passed.
        broker.redis.expire("tocsin:sweep:checks", 600)
        eventually(lambda: broker.redis.ttl("tocsin:sweep:checks") > 600)

    assert not broker.redis.exists("tocsin:sweep:checks")


def test_a_redis_that_answers_but_refuses_writes_is_not_up(broker):
    from tasks.broker import is_broker_up

    assert is_broker_up()
    broker.redis.config_set("maxmemory", 1)
    try:
        assert not is_broker_up()
    finally:
        broker.redis.config_set("maxmemory", 0)


def test_a_silent_redis_fails_a_publish(redis, broker):
    from tasks.broker import BROKER_ERRORS

    os.kill(redis.child.process.pid, signal.SIGSTOP)
    try:
        with pytest.raises(BROKER_ERRORS):
            broker.send_once("sweeps.expiry")
    finally:
        os.kill(redis.child.process.pid, signal.SIGCONT)

    broker.send_once("sweeps.expiry")
    assert broker.redis.llen("sweeps") == 1


def test_a_wake_up_never_waits_for_a_publish(broker, monkeypatch):
    from tasks.broker import Broker
    from tasks.wakeups import Waker

    is_publishing, may_finish, has_finished = (threading.Event() for _ in range(3))
    send_once = Broker.send_once

    def send_when_allowed(self, task):
        is_publishing.set()
        may_finish.wait(20)
        has_finished.set()
        send_once(self, task)

    monkeypatch.setattr(Broker, "send_once", send_when_allowed)
    wake = Waker()

    wake(WorkerTask.DELIVERIES)
    assert is_publishing.wait(60)
    wake(WorkerTask.JOBS)

    assert not has_finished.is_set()
    may_finish.set()
    eventually(lambda: broker.redis.llen("deliveries") == broker.redis.llen("jobs") == 1)
