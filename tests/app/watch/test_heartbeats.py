from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from app.store.sweeps.run import run_sweep
from app.watch.monitors import workers

pytestmark = pytest.mark.usefixtures("ops")


@pytest.fixture
def path(world):
    return world.post("/heartbeats", {"name": "backup", "period": "24h", "grace": "1h"})[
        "ping_path"
    ]


def ping(world, path, method="GET"):
    return world.send(method, path, b"", {})[0]


def messages_after(world, duration):
    world.advance(duration)
    world.sweep("heartbeats")
    return world.queued()


def test_its_clock_starts_when_it_is_created(world, path):
    assert messages_after(world, "24h59m") == []
    assert messages_after(world, "1m") == messages_after(world, "3d") == ["fired"]
    [alert] = world.items("/alerts")
    assert (alert["severity"], alert["summary"]) == (
        "critical",
        "backup is late: it has never pinged.",
    )

    assert ping(world, path) == 200
    assert world.queued() == ["fired", "resolved"]


def test_pings_on_time_make_no_event(world, path):
    for method in ("GET", "POST", "HEAD"):
        assert messages_after(world, "24h") == []
        assert ping(world, path, method) == 200

    assert world.count("/events") == 0


@pytest.mark.parametrize("suffix", ["/fail", "/3", "/fail/", "/3/"])
def test_a_reported_failure_fires_at_once_and_only_once(world, path, suffix):
    for each in (suffix, suffix, "/0"):
        ping(world, path + each)

    assert world.queued() == ["fired", "resolved"]


def test_cron_says_when_the_next_ping_is_due(world):
    world.set_clock(datetime(2030, 1, 4, 12, tzinfo=UTC))
    weekdays = {"cron": "0 2 * * 1-5", "timezone": "Europe/Paris", "grace": "30m"}

    created = world.post("/heartbeats", {"name": "report", **weekdays})

    assert created["late_at"] == "2030-01-07T01:30:00+00:00"


def test_a_closed_alert_fires_again_at_the_next_miss(world, path):
    messages_after(world, "25h")
    world.post(f"/alerts/{world.items('/alerts')[0]['id']}/close")

    assert messages_after(world, "25h") == ["fired", "resolved", "fired"]


def test_its_token_is_secret_and_can_be_retired(world, path, hook):
    hook.fire(summary=path[6:])
    assert path[6:] not in world.dump()
    assert "ping_path" not in world.get("/heartbeats/backup", token=world.token_for("viewer"))

    rotated = world.post("/heartbeats/backup/rotate")["ping_path"]
    assert (ping(world, path), ping(world, rotated + "/fail")) == (404, 200)

    world.delete("/heartbeats/backup")
    assert ping(world, rotated) == 404
    assert world.count("/alerts?source=heartbeat&state=firing") == 0


def test_the_allow_list_covers_pings(world, path):
    world.restart(hook_allow="192.0.2.0/24")

    assert ping(world, path) == 403


@pytest.mark.parametrize("trouble", [None, "a sweep", "the workers", "the outbox", "every channel"])
def test_the_outbound_ping_goes_only_while_tocsin_works(world, hook, receiver, trouble):
    world.restart(heartbeat_url=f"{receiver.url}/alive")
    receiver.answer = lambda received: 503 if trouble == "every channel" else 200

    def live(*, sweeping=True, delivering=True, beating=True):
        if sweeping:
            run_sweep(world.runtime, "expiry", timedelta(seconds=5), lambda sweep_run: None)
        if delivering:
            world.deliver()
        if beating:
            world.runtime.run(partial(workers.beat, queues=["deliveries"]))

    live()
    hook.fire()
    world.advance("2m")
    live(
        sweeping=trouble != "a sweep",
        delivering=trouble != "the outbox",
        beating=trouble != "the workers",
    )

    world.sweep("proof-of-life")

    assert [one.path for one in receiver.attempts].count("/alive") == (trouble is None)
