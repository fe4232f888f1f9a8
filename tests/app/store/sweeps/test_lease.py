import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from app.store.sweeps.lease import LeasedSweep, overdue_sweeps
from app.store.sweeps.renewal import HOLD_FOR
from tests.support.waiting import eventually

INTERVAL = timedelta(seconds=5)
STARTS = ("run_on_tick", "run_if_overdue")


def has_run(world, start):
    passes = []
    getattr(LeasedSweep(world.runtime, "expiry", INTERVAL, passes.append), start)()
    return bool(passes)


def overdue(world, waited=timedelta()):
    return world.runtime.run(lambda work: overdue_sweeps(work, {"expiry": INTERVAL}, waited))


@contextmanager
def pass_under_way(world, start):
    has_begun, may_end = threading.Event(), threading.Event()

    def sweep(_):
        has_begun.set()
        may_end.wait(60)

    with ThreadPoolExecutor(1) as pool:
        attempt = LeasedSweep(world.another_runtime(), "expiry", INTERVAL, sweep)
        running = pool.submit(getattr(attempt, start))
        assert has_begun.wait(60)
        try:
            yield
        finally:
            may_end.set()
        running.result()


@pytest.fixture
def ticks_stopped(world):
    assert has_run(world, "run_on_tick")
    world.advance("10s")


def test_a_sweep_is_claimed_only_once_its_tick_is_well_late(world):
    assert has_run(world, "run_on_tick")

    world.advance("9s")
    assert overdue(world) == [] and not has_run(world, "run_if_overdue")

    world.advance("1s")
    assert overdue(world) == ["expiry"] and has_run(world, "run_if_overdue")
    assert overdue(world) == []


def test_a_sweep_that_has_never_been_ticked_is_claimed_after_its_first_interval(world):
    assert overdue(world, waited=INTERVAL) == []
    assert overdue(world, waited=2 * INTERVAL) == ["expiry"]
    assert has_run(world, "run_if_overdue")


def test_one_of_many_workers_claims_it(world, ticks_stopped):
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: has_run(world, "run_if_overdue"), range(8)))

    assert claims.count(True) == 1


@pytest.mark.parametrize("start", STARTS)
def test_a_long_pass_is_overtaken_by_neither_a_claim_nor_a_tick(
    world, ticks_stopped, monkeypatch, start
):
    monkeypatch.setattr("app.store.sweeps.renewal.RENEW_SECONDS", 0.01)
    with pass_under_way(world, start):
        for _ in range(3):
            renewed = [(world.now + HOLD_FOR,)]
            eventually(lambda until=renewed: world.sql("SELECT leased_until FROM sweeps") == until)
            world.advance("14s")
            assert overdue(world) == []
            assert not any(has_run(world, other) for other in STARTS)

    assert has_run(world, "run_on_tick")


def test_a_stuck_pass_loses_its_lease(world, ticks_stopped, monkeypatch):
    monkeypatch.setattr("app.store.sweeps.renewal.RENEW_SECONDS", 0.01)
    monkeypatch.setattr("app.store.sweeps.renewal.LONGEST_PASS_SECONDS", 0)
    with pass_under_way(world, "run_if_overdue"):
        world.advance("14s")
        assert not has_run(world, "run_if_overdue")
        world.advance("1s")
        assert has_run(world, "run_if_overdue")


def test_a_pass_that_fails_gives_the_lease_back(world, ticks_stopped):
    with pytest.raises(ZeroDivisionError):
        LeasedSweep(world.runtime, "expiry", INTERVAL, lambda _: 1 / 0).run_if_overdue()

    world.advance("5s")
    assert has_run(world, "run_on_tick")
