import os
import signal

import pytest

from app.runtime import Wake
from app.sweeps.registry import SWEEPS
from tests.support.servers import running_redis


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


def test_one_worker_at_a_time_holds_a_sweep(broker):
    from tasks.single_flight import single_flight

    with single_flight("expiry") as first, single_flight("expiry") as second:
        assert (first, second) == (True, False)
        with single_flight("outbox") as other_sweep:
            assert other_sweep
    with single_flight("expiry") as later:
        assert later
        broker.redis.flushall()


def test_a_silent_redis_fails_a_publish_and_never_blocks_a_wake_up(redis, broker):
    from tasks.broker import BROKER_ERRORS
    from tasks.wakeups import Waker

    os.kill(redis.child.process.pid, signal.SIGSTOP)
    try:
        Waker()(Wake.DELIVERIES)
        with pytest.raises(BROKER_ERRORS):
            broker.send_once("sweeps.expiry")
    finally:
        os.kill(redis.child.process.pid, signal.SIGCONT)

    broker.send_once("sweeps.expiry")
    assert broker.redis.llen("sweeps") == 1
