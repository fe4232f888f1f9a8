"""A sweep counts as on time only while its work gets done."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest

from app.watch.monitors import reading, workers
from app.watch.monitors import sweep as evaluator
from app.watch.monitors.catalogue import ageing
from app.watch.monitors.platform.model import PlatformUnreadable
from tests.support.stored_config import store_row
from tests.support.waiting import eventually, free_port


def sweeps_finding(world):
    findings = world.get("/status/checkup")["findings"]
    return next((one["state"], one["detail"]) for one in findings if one["subject"] == "sweeps")


@pytest.mark.parametrize("sweep", ["heartbeats", "expiry"])
def test_a_sweep_that_keeps_skipping_an_item_is_late(world, receiver, sweep):
    def health():
        world.advance("5m")
        world.sweep(sweep)
        world.runtime.run(partial(workers.beat, queues=["deliveries"]))
        world.sweep("proof-of-life")
        return *sweeps_finding(world), len(receiver.attempts)

    world.restart(heartbeat_url=receiver.url)
    world.post("/heartbeats", {"name": "backup", "period": "1m", "grace": "0s"})
    world.source(resolve_after="1m").fire()
    world.sweep(sweep)
    world.sql("ALTER TABLE events ADD CONSTRAINT broken CHECK (false) NOT VALID")

    state, detail, heartbeats = health()
    assert (state, heartbeats) == ("problem", 0)
    assert f"The {sweep} sweep is 5m late. It failed on " in detail

    world.sql("ALTER TABLE events DROP CONSTRAINT broken")
    assert health() == ("ok", "All are on time.", 1)


def test_doctor_says_why_the_outbound_heartbeat_does_not_arrive(world, receiver):
    def problems():
        world.sweep("proof-of-life")
        return " ".join(one["detail"] for one in world.get("/status")["problems"])

    world.restart(heartbeat_url=f"http://127.0.0.1:{free_port()}/secret")
    assert "withheld, because no delivery worker is alive" in problems()

    world.advance("5m")
    world.runtime.run(partial(workers.beat, queues=["deliveries"]))
    assert "the request to TOCSIN_HEARTBEAT_URL (connection failed)" in problems()


def test_a_monitor_that_keeps_failing_stalls_the_evaluator_s_sweep(world, tmp_path, monkeypatch):
    world.restart(data_dir=tmp_path)
    monkeypatch.setattr(ageing.shutil, "disk_usage", lambda folder: 1 / 0)
    world.evaluate("sweep-stalled")
    world.evaluate("sweep-stalled", "3m")

    assert world.evaluate("sweep-stalled", "1m") == ["monitors"]
    assert "the monitor disk-space-low" in world.items("/alerts")[0]["summary"]


def test_an_evaluator_that_has_never_finished_is_late(world):
    assert world.get("/status")["evaluator"]["is_late"] is False

    world.advance("91s")

    assert world.get("/status")["evaluator"]["is_late"] is True


@pytest.fixture
def hanging_platform(world, monkeypatch):
    """Set it to let the platform's reader fail."""
    released = threading.Event()

    def hang(settings):
        released.wait(120)
        raise PlatformUnreadable("no answer")

    monkeypatch.setitem(reading.PROVIDERS, "incus", hang)
    world.restart(platform="incus", evaluate_interval="100ms")
    world.patch("/monitors/platform-unreachable", {"duration": "0s"})
    yield released
    released.set()


def firing(world):
    return [alert["name"] for alert in world.items("/alerts?state=firing")]


def test_a_hanging_platform_delays_no_other_monitor(world, hanging_platform):
    with ThreadPoolExecutor(1) as threads:
        threads.submit(world.sweep, "monitors")
        eventually(lambda: world.get("/status")["evaluator"]["evaluated_at"])
        store_row(world, "gadget", "night", {})
        assert eventually(lambda: firing(world)) == ["config-unreadable"]
        hanging_platform.set()

    assert firing(world) == ["config-unreadable", "platform-unreachable"]


def test_a_platform_that_outlasts_its_own_deadline_is_unreachable(
    world, hanging_platform, monkeypatch
):
    monkeypatch.setattr(evaluator, "LONGEST_PLATFORM_SECONDS", 0.1)

    assert world.evaluate("platform-unreachable") == ["platform"]


def test_disk_space_low(world, tmp_path, monkeypatch):
    def settled():
        world.evaluate("disk-space-low")
        return world.evaluate("disk-space-low", "1m")

    assert (settled(), world.get("/monitors/disk-space-low")["source_state"]) == (
        [],
        "not-configured",
    )
    world.restart(data_dir=tmp_path)
    # Any real disk has less free space than this.
    world.patch("/monitors/disk-space-low", {"threshold": 2**40})
    assert settled() == ["data folder"]
    assert world.items("/alerts")[0]["value"] > 0

    world.patch("/monitors/disk-space-low", {"threshold": None})
    monkeypatch.setattr(ageing.shutil, "disk_usage", lambda _: SimpleNamespace(free=1025 * 2**20))
    assert settled() == []


def test_status_and_doctor_show_a_pause(world):
    world.post("/pause", {"for": "1h"})

    warning = world.get("/status")["warnings"][0]

    assert "tocsin resume" in warning
    assert warning in [one["detail"] for one in world.get("/status/checkup")["findings"]]
