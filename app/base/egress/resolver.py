"""Name resolution that never blocks its caller: the system resolver has no timeout."""

import math
import socket
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from ipaddress import ip_address

from app.base.egress.policy import Address, AddressPolicy, Destination, Refused

# The system waits 5 s for each nameserver that is silent, and takes up to three.
LOOKUP_SECONDS = 12.0
# Where only the proxy can resolve outside names, a lookup here may never be answered.
_LOOKUP_SECONDS_WITH_PROXY = 1.0
_FRESH_SECONDS = 5.0

Lookup = Future[tuple[Address, ...]]


@dataclass
class _Shared:
    lookup: Lookup
    # Counted from the answer, since a slow lookup would otherwise be stale when it arrives.
    fresh_until: float = math.inf

    def note_answer(self, _lookup: Lookup) -> None:
        self.fresh_until = time.monotonic() + _FRESH_SECONDS


class Resolver:
    """Shares each answer for a few seconds, so that a burst makes one lookup.

    A lookup that hangs is shared too, so that each name holds at most one thread.
    """

    def __init__(self) -> None:
        self._shared: dict[str, _Shared] = {}
        self._pruned_at = time.monotonic()

    def look_up(self, host: str) -> Lookup:
        now = time.monotonic()
        if now - self._pruned_at > _FRESH_SECONDS:
            self._pruned_at = now
            self._shared = {
                name: one for name, one in self._shared.items() if now < one.fresh_until
            }
        if host not in self._shared or self._shared[host].fresh_until <= now:
            shared = self._shared[host] = _Shared(look_up(host))
            shared.lookup.add_done_callback(shared.note_answer)
        return self._shared[host].lookup


def look_up(host: str) -> Lookup:
    """Start a lookup. Its result is empty if the name does not resolve."""
    lookup: Lookup = Future()
    try:
        lookup.set_result((ip_address(host),))
    except ValueError:
        threading.Thread(target=lambda: lookup.set_result(_resolve(host)), daemon=True).start()
    return lookup


def lookup_seconds(destination: Destination, policy: AddressPolicy) -> float:
    """How long to wait for the addresses of an HTTP server."""
    return _LOOKUP_SECONDS_WITH_PROXY if policy.lets_proxy_resolve(destination) else LOOKUP_SECONDS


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


def _resolve(host: str) -> tuple[Address, ...]:
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return ()
    return tuple(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))
