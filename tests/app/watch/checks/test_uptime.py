from datetime import UTC, datetime

import pytest

from app.domain.watches.uptime import Tally, percent_up
from tests.support.visitor import Visitor


@pytest.fixture(autouse=True)
def _check(world, receiver):
    world.set_clock(datetime(2030, 1, 8, 23, 25, tzinfo=UTC))
    spec = {"kind": "http", "targets": [receiver.url], "interval": "10m", "timeout": "10s"}
    world.post("/checks", {"name": "web", **spec})


def probe(world, times, every="10m"):
    for _ in range(times):
        world.sweep("checks")
        world.advance(every)


def uptime(world):
    return world.get("/checks/web/uptime")["items"][0]


def seconds(period):
    return period["up_seconds"], period["down_seconds"]


def test_uptime_is_the_share_of_the_probed_time(world, receiver, cli):
    assert uptime(world)["last_24h"]["uptime_percent"] is None
    probe(world, 3)
    receiver.answer = lambda received: 503
    probe(world, 1)

    found = uptime(world)
    assert [found[f"last_{one}"]["uptime_percent"] for one in ("24h", "7d", "30d")] == [75] * 3
    assert [seconds(one) for one in found["hours"][-3:]] == [(0, 0), (1800, 300), (0, 300)]
    assert [seconds(one) for one in found["days"][-2:]] == [(1800, 300), (0, 300)]
    assert 0 < found["last_24h"]["mean_response_ms"] <= found["last_24h"]["slowest_response_ms"]
    assert "75%" in cli("checks uptime web")
    assert "75%" in Visitor(world).signed_in_as("viewer").get("/checks/web").text


@pytest.mark.parametrize("is_turned_off", [False, True])
def test_time_without_probes_is_neither_up_nor_down(world, is_turned_off):
    probe(world, 2)
    if is_turned_off:
        world.patch("/checks/web", {"enabled": False})
        world.sweep("checks")
    world.advance("5h")
    assert seconds(uptime(world)["last_24h"]) == (1200, 0)
    world.patch("/checks/web", {"enabled": True})
    probe(world, 1)

    day = uptime(world)["last_24h"]
    assert seconds(day) == (1800, 0)
    assert day["unprobed_seconds"] == 23 * 3600 + 55 * 60 - 1800
    world.advance("31d")
    assert uptime(world)["last_30d"]["uptime_percent"] is None


def test_what_is_stored_is_bounded_and_goes_with_its_target(world, receiver):
    probe(world, 35, every="1d")
    sizes = "SELECT json_array_length(hours), json_array_length(days) FROM check_uptime"
    assert world.sql(sizes) == [(24, 30)]

    world.patch("/checks/web", {"targets": [f"{receiver.url}/other"]})
    world.sweep("checks")

    assert world.sql(sizes) == []


def test_a_tcp_check_has_response_times_too(world, receiver):
    world.post("/checks", {"name": "db", "kind": "tcp", "targets": [f"127.0.0.1:{receiver.port}"]})
    world.sweep("checks")

    assert world.get("/checks/db")["states"][0]["response_ms"] is not None


def test_a_short_outage_is_not_rounded_away():
    assert percent_up(Tally(0, up_seconds=30 * 86400, down_seconds=1)) == 99.99
