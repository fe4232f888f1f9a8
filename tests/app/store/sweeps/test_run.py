import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from app.base.errors import Unavailable
from app.store.sweeps.run import Overtaken, begin_run
from tests.support.waiting import eventually

INTERVAL = timedelta(seconds=5)


def write(work):
    work.execute_sql("UPDATE config_head SET revision = revision + 1", {})


def revision(world):
    return world.get("/status")["revision"]


def test_a_holder_that_paused_between_transactions_commits_nothing(world):
    paused = begin_run(world.runtime, "expiry", INTERVAL)
    world.advance("5s")
    successor = begin_run(world.runtime, "expiry", INTERVAL)

    with pytest.raises(Overtaken):
        paused.run(write)
    successor.run(write)

    assert revision(world) == 1


def test_a_holder_that_paused_inside_a_transaction_blocks_only_until_the_idle_timeout(world):
    paused = begin_run(world.runtime, "expiry", INTERVAL)
    world.advance("5s")
    has_written, resume = threading.Event(), threading.Event()

    def write_and_pause(work):
        write(work)
        work.execute_sql("SET LOCAL idle_in_transaction_session_timeout = '200ms'", {})
        has_written.set()
        resume.wait(60)

    with ThreadPoolExecutor(1) as pool:
        holder = pool.submit(paused.run, write_and_pause)
        eventually(has_written.is_set)
        successor = begin_run(world.runtime, "expiry", INTERVAL)
        resume.set()
        with pytest.raises(Unavailable):
            holder.result()

    assert (successor is not None, revision(world)) == (True, 0)


def test_every_connection_has_timeouts(world):
    settings = ("lock_timeout", "statement_timeout", "idle_in_transaction_session_timeout")

    assert [world.sql(f"SHOW {name}")[0][0] for name in settings] == ["15s", "30s", "10s"]


@pytest.mark.parametrize("second_beat_is_later_by", [0, 1, 2.5, 3, 4])
def test_two_beats_give_one_pass_per_interval(world, second_beat_is_later_by):
    start = world.now
    ticks = sorted(5 * n + offset for n in range(20) for offset in (0, second_beat_is_later_by))
    passes = 0
    for tick in ticks:
        world.set_clock(start + timedelta(seconds=tick))
        passes += begin_run(world.runtime, "expiry", INTERVAL) is not None

    assert passes in (20, 21)


def test_a_shortened_interval_applies_at_once(world):
    begin_run(world.runtime, "expiry", timedelta(hours=1))

    assert begin_run(world.runtime, "expiry", INTERVAL) is not None
