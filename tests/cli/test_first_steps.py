"""What a newcomer needs: an address that a phone can open, and one for scripts to post to."""

import pytest
from click.testing import CliRunner

from app.base.errors import CannotStart
from tests.support.contacts import add_person
from tocsin.cli import main
from tocsin.lan import choose_lan_address

HEADER = "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
BRIDGE = "docker0\t000011AC\t00000000\t0001\t0\t0\t0\t0000FFFF\t0\t0\t0\n"
TUNNEL = "tun0\t00000000\t00000000\t0001\t0\t0\t50\t00000000\t0\t0\t0\n"
WIFI = "wlan0\t00000000\t0101A8C0\t0003\t0\t0\t600\t00000000\t0\t0\t0\n"
CABLE = "eth0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\t0\t0\t0\n"
ADDRESSES = {
    "lo": ["127.0.0.1"],
    "docker0": ["172.17.0.1"],
    "tun0": ["10.8.0.2"],
    "wlan0": ["192.168.1.20"],
    "eth0": ["10.0.0.5"],
}


@pytest.mark.parametrize(
    ("routes", "address"), [(BRIDGE + TUNNEL + WIFI, "192.168.1.20"), (WIFI + CABLE, "10.0.0.5")]
)
def test_the_lan_address_is_the_one_towards_the_router(routes, address):
    assert choose_lan_address(HEADER + routes, ADDRESSES) == address


def test_a_machine_with_no_router_has_no_lan_address():
    with pytest.raises(CannotStart, match="no local network"):
        choose_lan_address(HEADER + BRIDGE, ADDRESSES)


def test_an_address_on_the_internet_is_never_chosen():
    assert choose_lan_address(HEADER + CABLE, {"eth0": ["1.2.3.4", "10.0.0.5"]}) == "10.0.0.5"
    with pytest.raises(CannotStart, match="is on the internet"):
        choose_lan_address(HEADER + CABLE, {"eth0": ["1.2.3.4"]})


def test_up_listens_on_the_lan_address_unless_a_host_is_given_too(monkeypatch):
    hosts = []
    monkeypatch.setattr("tocsin.lan.lan_address", lambda: "192.168.1.20")
    monkeypatch.setattr(
        "tocsin.local.up.run_everything", lambda _, host, *more, **options: hosts.append(host)
    )

    assert CliRunner().invoke(main, ["up", "--lan"]).exit_code == 0
    assert CliRunner().invoke(main, ["up", "--lan", "--host", "::1"]).exit_code == 2
    assert hosts == ["192.168.1.20"]


def test_a_warning_says_that_a_phone_cannot_open_a_loopback_link(world, ops):
    warning = "Acknowledge links will open only on this machine."
    world.restart(public_url="http://127.0.0.1:8080")
    assert warning not in str(world.get("/status"))

    add_person(world, channel="ops", to="p1")
    assert warning in str(world.get("/status"))

    world.restart(public_url="http://192.168.1.20:8080")
    assert warning not in str(world.get("/status"))


def test_an_address_is_printed_alone_and_only_for_those_who_may_see_it(world, cli, hook):
    url = cli.environment["TOCSIN_URL"]
    heartbeat = world.post("/heartbeats", {"name": "backup", "period": "1h"})

    assert cli("sources address prod") == f"{url}{world.get('/sources/prod')['hook_path']}\n"
    assert cli.json("heartbeats address backup") == {"url": url + heartbeat["ping_path"]}

    cli.environment["TOCSIN_TOKEN"] = world.token_for("viewer")
    assert "configure permission" in cli("sources address prod", code=4)
