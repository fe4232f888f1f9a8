import os
import socket
import subprocess
import threading

import pytest
import trustme

from tests.support.actions import shell
from tests.support.programs import debian_program
from tests.support.receiver import Receiver

pytestmark = pytest.mark.usefixtures("ops")


@pytest.fixture
def listener():
    started = Receiver().start()
    started.target = f"127.0.0.1:{started.port}"
    yield started
    started.stop()


def add_check(world, kind, *targets, expect=201, **more):
    spec = {"name": "web", "kind": kind, "targets": targets, **more}
    return world.post("/checks", spec, expect=expect)


def probe(world, times=1):
    """Returns the status of every event so far."""
    for _ in range(times):
        world.advance("1m")
        world.sweep("checks")
    return [event["status"] for event in world.items("/events?source=check")]


def results(world):
    world.sweep("checks")
    return [(state["result"], state["detail"]) for state in world.get("/checks/web")["states"]]


def test_a_listener_closed_and_reopened_gives_one_firing_and_one_resolve(world, listener):
    world.post("/netgroups", {"name": "here", "prefixes": ["127.0.0.0/8"]})
    add_check(world, "tcp", listener.target)
    assert probe(world, 4) == []

    listener.stop()
    assert probe(world, 2) == []
    assert probe(world) == ["firing"]
    world.restart()
    assert probe(world, 5) == ["firing"]
    listener.start()
    assert probe(world, 2) == ["firing"]
    assert probe(world, 5) == ["firing", "resolved"]

    down = world.items("/events")[0]
    assert (down["host"], down["labels"]["netgroup"]) == ("127.0.0.1", "here")
    assert [seen["text"] for seen in down["observations"]] == [
        f"observed down · {n} of 3" for n in (1, 2, 3)
    ]
    assert len(world.get("/checks/web")["states"][0]["observations"]) == 5
    assert world.queued() == ["fired", "resolved"]


def test_a_flapping_target_makes_no_event(world, listener):
    add_check(world, "tcp", listener.target)
    for _ in range(3):
        listener.stop()
        probe(world, 2)
        listener.start()
        assert probe(world) == []


def test_a_check_keeps_its_interval(world, listener):
    add_check(world, "http", listener.url, interval="3m")

    probe(world, 6)

    assert len(listener.attempts) == 2


def test_a_presence_check_is_seeded_silently(world, listener):
    add_check(world, "tcp", listener.target, fires_on="up", threshold=1)
    assert probe(world, 3) == []

    listener.stop()
    probe(world)
    listener.start()

    assert probe(world) == ["resolved", "firing"]
    assert world.queued() == ["fired"]


def test_each_target_has_its_own_cooldown_and_the_cap_is_shared(world, listener):
    listener.stop()
    world.job_rule(shell("true"), when="true", sources=["check"], daily_cap=2)
    add_check(world, "tcp", *(f"127.0.0.{n}:{listener.port}" for n in (1, 2, 3)), threshold=1)

    probe(world)

    outcomes = [event["outcome"] for event in world.items("/events?source=check")]
    assert outcomes == ["queued", "queued", "capped"]


def test_a_closed_alert_fires_again_and_a_deleted_check_resolves(world, listener):
    listener.stop()
    add_check(world, "tcp", listener.target, threshold=2)
    probe(world, 2)

    world.post(f"/alerts/{world.items('/alerts')[0]['id']}/close")
    assert probe(world, 2) == ["firing", "resolved", "firing"]

    world.delete("/checks/web")
    assert probe(world)[-1] == "resolved"
    assert world.sql("SELECT key FROM check_targets") == []


def test_http_judges_by_the_status_line_alone(world, listener):
    answers = {"/ok": 200, "/moved": (302, {"Location": "/ok"}), "/broken": 503, "/login": 401}
    answers["/endless"] = (200, {"Content-Length": 10**12}, b"secret page")
    listener.answer = lambda received: answers[received.path]
    add_check(world, "http", *(listener.url + path for path in answers))
    assert [result for result, _ in results(world)] == ["up", "up", "down", "down", "up"]
    assert len(listener.attempts) == 6

    world.patch("/checks/web", {"expect_status": [401]})
    assert results(world)[:4:3] == [("down", "HTTP 200"), ("up", "HTTP 401")]
    assert "secret page" not in world.dump()


def test_an_untrusted_certificate_is_down_unless_verifying_is_off(world):
    stranger = Receiver(trustme.CA()).start()
    add_check(world, "http", stranger.url)
    assert results(world) == [("down", "TLS failed")]

    world.patch("/checks/web", {"verify_tls": False})
    assert results(world) == [("up", "HTTP 200")]
    stranger.stop()


def test_probes_run_at_the_same_time(world, listener):
    # No answer comes until every probe has arrived.
    everyone = threading.Barrier(50)
    listener.answer = lambda received: everyone.wait(60) is not None and 200
    add_check(world, "http", *(f"{listener.url}/{n}" for n in range(50)), timeout="10s")

    assert {result for result, _ in results(world)} == {"up"}


def test_a_port_that_never_answers_is_down_after_the_timeout(world):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        add_check(world, "http", f"http://127.0.0.1:{silent.getsockname()[1]}", timeout="100ms")

        assert results(world) == [("down", "connection failed")]


@pytest.mark.parametrize("kind", ["tcp", "http", "ping"])
def test_a_refused_address_observes_down(world, listener, kind):
    world.restart(egress_allow="")
    add_check(
        world, kind, {"tcp": listener.target, "http": listener.url, "ping": "localhost"}[kind]
    )

    [(result, detail)] = results(world)

    assert (result, "TOCSIN_EGRESS_ALLOW" in detail, listener.attempts) == ("down", True, [])


def test_a_real_ping(world, monkeypatch):
    ping = debian_program("iputils-ping", "ping")
    monkeypatch.setenv("PATH", f"{ping.parent}:{os.environ['PATH']}")
    may_ping = subprocess.run([ping, "-c1", "127.0.0.1"], capture_output=True).returncode == 0
    add_check(world, "ping", "127.0.0.1")

    assert results(world)[0][0] == ("up" if may_ping else "unknown")


def test_a_probe_that_cannot_run_is_unknown_and_never_fires(world, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    add_check(world, "ping", "127.0.0.1", threshold=1)

    assert results(world) == [("unknown", "ping is not installed on the worker")]
    assert probe(world, 2) == []


@pytest.mark.parametrize(
    ("kind", "target", "problem"),
    [
        ("tcp", "localhost", "host:port"),
        ("tcp", "localhost:99999", "not valid"),
        ("ping", "-f", "without a port"),
        ("ping", "localhost:22", "without a port"),
        ("http", "localhost", "must start with"),
        ("http", "http://bob:pw@localhost/", "credentials"),
    ],
)
def test_a_bad_target_is_refused(world, kind, target, problem):
    assert problem in add_check(world, kind, target, expect=422)["message"]
