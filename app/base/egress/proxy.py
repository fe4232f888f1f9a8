"""The operator's outbound proxy, and the hosts that are reached without it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Self

from app.base.domain_names import ascii_host
from app.base.settings import Network, Settings


@dataclass(frozen=True)
class Proxy:
    # It may hold a password.
    url: str | None = field(default=None, repr=False)
    exceptions: Sequence[str | Network] = ()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        url = settings.proxy_url.get_secret_value() if settings.proxy_url else None
        return cls(url, settings.no_proxy)

    def url_for(self, host: str) -> str | None:
        """The proxy's URL, or None if the host is reached directly."""
        host = ascii_host(host).lower().rstrip(".")
        if any(_covers(exception, host) for exception in self.exceptions):
            return None
        return self.url


def _covers(exception: str | Network, host: str) -> bool:
    if isinstance(exception, str):
        return exception in ("*", host) or host.endswith(f".{exception}")
    try:
        return ip_address(host) in exception
    except ValueError:
        return False
