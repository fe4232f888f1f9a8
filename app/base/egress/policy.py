"""Which addresses Tocsin may connect to on behalf of an API user."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from app.base.domain_names import BadName, ascii_url
from app.base.egress.proxy import Proxy
from app.base.settings import Network, Settings

Address = IPv4Address | IPv6Address

_THIS_NETWORK = ip_network("0.0.0.0/8")
_BROADCAST = ip_address("255.255.255.255")
_NAT64 = ip_network("64:ff9b::/96")
# Cloud metadata services that answer outside the link-local ranges.
_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}
# Its last label starts with a letter, so a proxy cannot read it as an address or as itself.
_DOMAIN_NAME = re.compile(r"(?:[a-z0-9_-]+\.)*(?!localhost\.?$)[a-z][a-z0-9_-]*\.?")


class Refused(Exception):
    """The policy forbids this destination."""


class Destination(NamedTuple):
    host: str
    port: int
    is_encrypted: bool


@dataclass(frozen=True)
class AddressPolicy:
    allowed: Sequence[Network] = ()
    # A probe without secrets may be plain.
    needs_tls: bool = True
    proxy: Proxy = field(default_factory=Proxy)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """The policy for channels and git."""
        return cls(settings.egress_allow, proxy=Proxy.from_settings(settings))

    def lets_proxy_resolve(self, destination: Destination) -> bool:
        """Whether a name that does not resolve here may be passed to the proxy.

        Its addresses go unchecked, so the certificate must prove who answers.
        """
        return (
            self.proxy.url_for(destination.host) is not None
            and (destination.is_encrypted or not self.needs_tls)
            and _DOMAIN_NAME.fullmatch(destination.host) is not None
        )

    def check(self, addresses: Iterable[Address], *, is_encrypted: bool) -> None:
        """Refuse a name if any one of its addresses is forbidden."""
        for address in map(unmapped, addresses):
            if address in _NAT64:
                self.check([IPv4Address(int(address) & 0xFFFFFFFF)], is_encrypted=True)
            if address.is_link_local or address in _METADATA:
                raise Refused(f"{address} is link-local or a metadata service: never allowed.")
            if address.is_multicast or address.is_unspecified or address == _BROADCAST:
                raise Refused(f"{address} does not name one host: never allowed.")
            if any(address in network for network in self.allowed):
                continue
            if address.is_loopback or address in _THIS_NETWORK:
                raise Refused(f"{address} is Tocsin's own machine. {self._remedy(address)}")
            if self.needs_tls and not is_encrypted:
                raise Refused(f"Use https, or TLS for mail. {self._remedy(address)}")

    def _remedy(self, address: Address) -> str:
        networks = ",".join(str(network) for network in (*self.allowed, ip_network(address)))
        return f"To allow it, start Tocsin with TOCSIN_EGRESS_ALLOW={networks}"


def unmapped(address: Address) -> Address:
    """The IPv4 address that an IPv4-mapped IPv6 address stands for."""
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


@lru_cache(maxsize=256)
def destination_of(url: str) -> Destination:
    """Where a URL leads. The errors never quote it: it may be a secret."""
    if not url.isprintable() or " " in url or "\\" in url:
        raise Refused("The URL must have no spaces, backslashes or hidden characters.")
    try:
        parts = urlsplit(ascii_url(url))
        port = parts.port
    except BadName as problem:
        raise Refused(str(problem)) from None
    except ValueError:
        raise Refused("The URL's host or port is not valid.") from None
    if parts.scheme not in ("https", "http") or not parts.hostname:
        raise Refused("The URL must start with https:// or http://, and name a host.")
    is_encrypted = parts.scheme == "https"
    return Destination(parts.hostname, port or (443 if is_encrypted else 80), is_encrypted)
