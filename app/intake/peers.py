"""Which address a post came from."""

from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_address

from app.base.egress.policy import Address, unmapped
from app.base.errors import Forbidden
from app.base.settings import Network
from app.domain.sources.values import host_of


def sender_address(
    connection: str, forwarded_for: str | None, trusted_proxies: Sequence[Network]
) -> Address:
    """The nearest hop that is not a trusted proxy. Anything before it could be forged."""
    address = _parse(connection)
    hops = forwarded_for.split(",") if forwarded_for else []
    while hops and is_within(address, trusted_proxies):
        try:
            address = _parse(host_of(hops.pop().strip()[:64]))
        except ValueError:
            break
    return address


def check_allowed(address: Address, allowed: Sequence[Network]) -> None:
    if allowed and not is_within(address, allowed):
        raise Forbidden(f"{address} may not post to hooks. Add it to TOCSIN_HOOK_ALLOW.")


def is_within(address: Address, networks: Sequence[Network]) -> bool:
    return any(address in network for network in networks)


@lru_cache(maxsize=1024)
def _parse(text: str) -> Address:
    return unmapped(ip_address(text.partition("%")[0]))
