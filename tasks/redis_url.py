"""Turns TOCSIN_REDIS_URL into the broker settings that Celery and Flower read."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from app.base.errors import CannotStart

_SOCKET_SCHEME = re.compile(r"unix|(redis|valkey)\+socket")
_NETWORK_SCHEME = re.compile(r"(redis|valkey)(?P<tls>s)?(?P<sentinel>\+sentinel)?")
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[\w.-]*)(:[0-9]{1,5})?", re.IGNORECASE)

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_VERIFY_MODES = {
    "required": ssl.CERT_REQUIRED,
    "optional": ssl.CERT_OPTIONAL,
    "none": ssl.CERT_NONE,
}
_SENTINEL_TIMEOUT_SECONDS = 1


@dataclass(frozen=True)
class BrokerAddress:
    url: str
    tls: dict[str, Any] | None = None
    transport_options: dict[str, Any] = field(default_factory=dict)


def parse_redis_url(url: str, ca_bundle: Path | None) -> BrokerAddress:
    scheme, _, rest = url.partition("://")
    if _SOCKET_SCHEME.fullmatch(scheme):
        return BrokerAddress(f"redis+socket://{rest}")
    kind = _NETWORK_SCHEME.fullmatch(scheme)
    if kind is None:
        raise _invalid(
            "Start it with redis://, rediss://, valkey://, valkeys://, unix://,"
            " redis+sentinel:// or rediss+sentinel://."
        )
    # The hosts are taken out first, since urlsplit cannot read a list of IPv6 addresses.
    authority = re.split(r"[/?#]", rest)[0]
    login, at, host_list = authority.rpartition("@")
    parts = urlsplit(rest.removeprefix(authority))
    hosts = host_list.split(",") if kind["sentinel"] else [host_list]
    if not all(_HOST.fullmatch(host) for host in hosts):
        raise _invalid(
            "Write the server as HOST:PORT, and percent-encode the password."
            " Only a Sentinel URL takes several hosts."
        )
    servers = [f"{login}{at}{host}" for host in hosts]
    query = dict(parse_qsl(parts.query))
    tls_query = {name: query.pop(name) for name in list(query) if name.startswith("ssl_")}
    tls = _tls_options(tls_query, ca_bundle) if kind["tls"] or tls_query else None
    if kind["sentinel"]:
        return _through_sentinels(servers, parts, query, tls)
    plain = f"{'rediss' if tls else 'redis'}://{servers[0]}/{_database(parts.path[1:])}"
    return BrokerAddress(f"{plain}?{urlencode(query)}" if query else plain, tls)


def _through_sentinels(
    servers: list[str], parts: SplitResult, query: dict[str, str], tls: dict[str, Any] | None
) -> BrokerAddress:
    primary, _, database = parts.path[1:].partition("/")
    if not primary:
        raise _invalid("Name the primary, as in redis+sentinel://one:26379,two:26379/mymaster/0.")
    sentinel_options = {
        "username": query.pop("sentinel_username", None),
        "password": query.pop("sentinel_password", None),
        "socket_timeout": _SENTINEL_TIMEOUT_SECONDS,
        "socket_connect_timeout": _SENTINEL_TIMEOUT_SECONDS,
        # The next Sentinel is asked instead.
        "retry": None,
        **({"ssl": True, **tls} if tls else {}),
    }
    if query:
        raise _invalid("Its options are sentinel_username, sentinel_password and those for TLS.")
    url = ";".join(f"sentinel://{server}/{_database(database)}" for server in servers)
    options = {"master_name": unquote(primary), "sentinel_kwargs": sentinel_options}
    return BrokerAddress(url, tls, options)


def _tls_options(query: dict[str, str], ca_bundle: Path | None) -> dict[str, Any]:
    """Left to itself, Celery accepts any certificate."""
    mode = _VERIFY_MODES.get(query.get("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
    if mode is None:
        raise _invalid("ssl_cert_reqs must be required or none.")
    for option in _TLS_FILES:
        if option in query and not Path(query[option]).is_file():
            raise _invalid(f"{option} names no file.")
    checks_name = query.get("ssl_check_hostname", "true").lower() != "false"
    return {
        # redis-py adds this file to the system's authorities.
        "ssl_ca_certs": ca_bundle and str(ca_bundle),
        **query,
        "ssl_cert_reqs": mode,
        "ssl_check_hostname": checks_name and mode != ssl.CERT_NONE,
    }


def _database(number: str) -> str:
    if not re.fullmatch(r"[0-9]*", number):
        raise _invalid("The database must be a number, as in /0.")
    return number or "0"


def _invalid(remedy: str) -> CannotStart:
    """It never quotes the URL, which may hold a password."""
    return CannotStart(f"TOCSIN_REDIS_URL: {remedy}")
