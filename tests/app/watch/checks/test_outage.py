"""Checks while very many targets hang."""

import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.watch.checks import pool
from app.watch.checks import sweep as checks
from app.watch.checks.probers.http import HttpProber
from tests.support.receiver import Receiver
from tests.support.stored_config import spoil
from tests.support.waiting import eventually


@pytest.fixture
def hanging():
    """A port whose queue is full, so that a connection neither succeeds nor fails."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as server,
        socket.create_connection(server.getsockname()),
    ):
        yield f"127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def quick():
    started = Receiver().start()
    yield started
    started.stop()


def add_check(world, name, kind, targets, **more):
    world.post("/checks", {"name": name, "kind": kind, "targets": targets, "threshold": 1, **more})


def add_hanging(world, address, count, name="slow", **more):
    add_check(world, name, "http", [f"http://{address}/{n}" for n in range(count)], **more)


def firing(world):
    return dict(world.sql("SELECT name, count(*) FROM alerts WHERE state = 'firing' GROUP BY name"))


def checks_sweep(world):
    return next(one for one in world.get("/status")["sweeps"] if one["name"] == "checks")


def test_five_thousand_hanging_targets_all_alert(world, hanging):
    for number in range(5):
        add_hanging(world, hanging, 1000, f"slow-{number}")

    def all_have_fired():
        world.sweep("checks")
        return sum(firing(world).values()) == 5000

    eventually(all_have_fired)
    assert {state["detail"] for state in world.get("/checks/slow-4")["states"]} == {
        "connection failed"
    }


@pytest.mark.parametrize("slots", [10_000, 8])
def test_a_quick_target_is_probed_and_alerts_while_others_hang(world, quick, monkeypatch, slots):
    monkeypatch.setattr(pool, "_claim_slots", lambda: slots)
    world.restart(sweep_interval="100ms")
    add_check(world, "quick", "tcp", [f"127.0.0.1:{quick.port}"], timeout="10s")
    world.sweep("checks")

    # It takes connections and answers none, until it is closed.
    with ThreadPoolExecutor(1) as threads, socket.create_server(("127.0.0.1", 0)) as silent:
        add_hanging(world, f"127.0.0.1:{silent.getsockname()[1]}", 20, timeout="10s")
        sweeping = threads.submit(world.sweep, "checks")
        with silent.accept()[0]:
            quick.stop()
            world.advance("1m")
            assert eventually(lambda: firing(world)) == {"quick": 1}
            eventually(lambda: checks_sweep(world)["finished_at"] == world.now.isoformat())
            assert not sweeping.done()

    assert firing(world) == {"quick": 1, "slow": 20}


def test_targets_that_a_pass_left_unanswered_stay_due(world, hanging, monkeypatch):
    add_hanging(world, hanging, 3, timeout="200ms")
    with monkeypatch.context() as patch:
        patch.setattr(checks, "LONGEST_RUN_SECONDS", 0)
        world.sweep("checks")
    assert firing(world) == {}

    world.sweep("checks")

    assert firing(world) == {"slow": 3}


def test_a_worker_that_is_stopping_does_not_wait_for_hanging_targets(world, hanging):
    world.restart(sweep_interval="100ms")
    add_hanging(world, hanging, 3, timeout="10s")
    world.runtime.is_stopping.set()

    world.sweep("checks")

    assert world.get("/checks/slow")["states"] == []


def test_a_tcp_port_that_hangs_is_down_after_the_timeout(world, hanging):
    add_check(world, "db", "tcp", [hanging], timeout="100ms")
    world.sweep("checks")

    assert world.items("/alerts")[0]["summary"] == f"{hanging} is down: connection failed"


@pytest.mark.parametrize(("hard_limit", "slots"), [(1024, 384), (300, 22)])
def test_probes_fit_into_the_limit_on_open_files(hard_limit, slots):
    script = (
        f"import resource; resource.setrlimit({resource.RLIMIT_NOFILE}, (256, {hard_limit}));"
        "from app.watch.checks.pool import _claim_slots;"
        f"print(_claim_slots(), resource.getrlimit({resource.RLIMIT_NOFILE})[0])"
    )

    printed = subprocess.check_output([sys.executable, "-c", script], text=True)

    assert printed.split() == [str(slots), str(hard_limit)]


def test_a_kind_of_probe_that_breaks_stops_no_other_and_is_no_progress(world, quick, monkeypatch):
    monkeypatch.setattr(HttpProber, "advance", lambda self: 1 / 0)
    world.sweep("checks")
    last_progress = checks_sweep(world)["finished_at"]
    quick.stop()
    add_check(world, "web", "http", [quick.url])
    add_check(world, "db", "tcp", [f"127.0.0.1:{quick.port}"])

    world.advance("1m")
    world.sweep("checks")

    assert firing(world) == {"db": 1}
    sweep = checks_sweep(world)
    assert (sweep["finished_at"], "kind http" in sweep["problem"]) == (last_progress, True)


def test_an_unreadable_check_keeps_its_alerts(world, quick):
    quick.stop()
    add_check(world, "db", "tcp", [f"127.0.0.1:{quick.port}"])
    world.sweep("checks")

    spoil(world, "check", "db")
    world.sweep("checks")

    assert firing(world) == {"db": 1}
