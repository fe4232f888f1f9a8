"""This machine's address on the local network, for `tocsin up --lan`."""

import socket
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address
from pathlib import Path

import psutil

from app.base.errors import CannotStart


def lan_address() -> str:
    addresses = {
        interface: [one.address for one in assigned if one.family == socket.AF_INET]
        for interface, assigned in psutil.net_if_addrs().items()
    }
    return choose_lan_address(Path("/proc/net/route").read_text(), addresses)


def choose_lan_address(route_table: str, addresses: Mapping[str, Sequence[str]]) -> str:
    """The address on the default route, since a phone cannot reach a container bridge."""
    candidates = [
        address
        for interface in _interfaces_with_a_gateway(route_table)
        for address in addresses.get(interface, ())
    ]
    if not candidates:
        raise CannotStart("This machine is on no local network. Choose an address with --host.")
    for address in candidates:
        if not IPv4Address(address).is_global:
            return address
    raise CannotStart(
        f"This machine's address, {candidates[0]}, is on the internet, and Tocsin serves plain"
        " HTTP. Leave out --lan, put a TLS proxy in front, and set TOCSIN_PUBLIC_URL."
    )


def _interfaces_with_a_gateway(route_table: str) -> list[str]:
    """Those that have a default route through a router, the preferred one first."""
    header, *rows = (line.split() for line in route_table.splitlines())
    routes = [dict(zip(header, row, strict=True)) for row in rows]
    defaults = [one for one in routes if not int(one["Mask"], 16) and int(one["Gateway"], 16)]
    return [one["Iface"] for one in sorted(defaults, key=lambda one: int(one["Metric"]))]
