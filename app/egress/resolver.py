"""Name resolution that never blocks its caller: the system resolver has no timeout."""

import socket
import threading
import time
from concurrent.futures import Future
from ipaddress import ip_address

from app.egress.policy import Address, AddressPolicy, Destination, Refused

LOOKUP_SECONDS = 3.0
_FRESH_SECONDS = 5.0

Lookup = Future[tuple[Address, ...]]


class Resolver:
    """Shares each answer for a few seconds, so that a burst makes one lookup."""

    def __init__(self) -> None:
        self._lookups: dict[str, tuple[float, Lookup]] = {}

    def look_up(self, host: str) -> Lookup:
        now = time.monotonic()
        if host in self._lookups and _is_usable(*self._lookups[host], now):
            return self._lookups[host][1]
        self._lookups = {
            name: entry for name, entry in self._lookups.items() if _is_usable(*entry, now)
        }
        lookup = look_up(host)
        self._lookups[host] = (now, lookup)
        return lookup


def look_up(host: str) -> Lookup:
    """Start a lookup. Its result is empty if the name does not resolve."""
    lookup: Lookup = Future()
    try:
        lookup.set_result((ip_address(host),))
    except ValueError:
        threading.Thread(target=lambda: lookup.set_result(_resolve(host)), daemon=True).start()
    return lookup


def checked_addresses(destination: Destination, policy: AddressPolicy) -> tuple[Address, ...]:
    """Resolve a name and check it, blocking meanwhile. Empty if it does not resolve just now."""
    try:
        addresses = look_up(destination.host).result(LOOKUP_SECONDS)
    except TimeoutError:
        addresses = ()
    if not addresses and policy.needs_tls and not destination.is_encrypted:
        raise Refused("Use https, or TLS for mail. Only TOCSIN_EGRESS_ALLOW may do without.")
    policy.check(addresses, is_encrypted=destination.is_encrypted)
    return addresses


def listed_for_curl(host: str, port: int, addresses: tuple[Address, ...]) -> list[str]:
    """libcurl's RESOLVE entries, which leave it no reason to look the name up again."""
    listed = ",".join(f"[{a}]" if a.version == 6 else str(a) for a in addresses)
    is_ipv6_literal = ":" in host
    return [] if is_ipv6_literal else [f"{host}:{port}:{listed}"]


def _is_usable(started_at: float, lookup: Lookup, now: float) -> bool:
    # A hanging lookup is reused too, so that each name holds at most one thread.
    return not lookup.done() or now - started_at < _FRESH_SECONDS


def _resolve(host: str) -> tuple[Address, ...]:
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return ()
    return tuple(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))
