"""Many guarded HTTP requests at once, on one thread."""

import math
import socket
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from http import HTTPStatus
from ipaddress import ip_address
from typing import Any

import pycurl

from app.base.domain_names import ascii_url
from app.base.egress.messages import (
    ADDRESS_REFUSED,
    CONNECTION_FAILED,
    NAME_NOT_RESOLVED,
    PROXY_FAILED,
    TIMED_OUT,
    TLS_FAILED,
    Probing,
    Request,
    Response,
)
from app.base.egress.policy import Address, AddressPolicy, Destination, Refused, destination_of
from app.base.egress.probe_answer import ProbeAnswer
from app.base.egress.resolver import Lookup, Resolver, listed_for_curl, lookup_seconds
from app.base.egress.trust import TrustStore

# Slack's answer repeats the whole message, and JSON that is cut cannot be read.
LARGEST_ANSWER = 64 * 1024


_TLS_ERRORS = {
    pycurl.E_SSL_CONNECT_ERROR,
    pycurl.E_PEER_FAILED_VERIFICATION,
    pycurl.E_SSL_CIPHER,
    pycurl.E_SSL_CACERT_BADFILE,
}


@dataclass(slots=True)
class _Exchange:
    request: Request
    destination: Destination
    lookup: Lookup
    on_done: Callable[[Response], None]


class HttpClient:
    """Create it after forking, and use it from one thread at a time."""

    def __init__(self, policy: AddressPolicy, trust: TrustStore) -> None:
        self._policy = policy
        self._trust = trust
        self._resolver = Resolver()
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, 256)
        # Each with the deadline of its lookup.
        self._resolving: list[tuple[_Exchange, float]] = []
        self._active: dict[pycurl.Curl, tuple[_Handle, _Exchange]] = {}
        self._spare: list[_Handle] = []
        self._checked_route = lru_cache(maxsize=256)(self._route)

    @property
    def is_busy(self) -> bool:
        return bool(self._active or self._resolving)

    def start(self, request: Request, on_done: Callable[[Response], None]) -> None:
        """Start a request. `on_done` is called exactly once, here or in `advance`."""
        if not "".join(request.headers.values()).isprintable():
            raise ValueError("A header value holds a control character.")
        try:
            destination = destination_of(request.url)
        except Refused as refusal:
            on_done(Response(failure=ADDRESS_REFUSED, detail=str(refusal)))
            return
        exchange = _Exchange(
            request, destination, self._resolver.look_up(destination.host), on_done
        )
        if exchange.lookup.done():
            self._connect(exchange, exchange.lookup)
            return
        deadline = time.monotonic() + lookup_seconds(destination, self._policy)
        if request.probing is not None and request.probing.deadline is not None:
            deadline = min(deadline, request.probing.deadline)
        self._resolving.append((exchange, deadline))

    def advance(self, patience: float) -> None:
        """Move every request along, waiting up to `patience` seconds if none has finished."""
        self._connect_resolved()
        self._multi.perform()
        if self._collect_finished():
            return
        if self._resolving:
            patience = min(patience, 0.001)
        if any(self._multi.fdset()):
            self._multi.select(patience)
        else:
            time.sleep(min(patience, 0.001))

    def close(self) -> None:
        """Drop the requests in flight, without calling their `on_done`."""
        for curl in self._active:
            self._multi.remove_handle(curl)
        for curl in [*self._active, *(handle.curl for handle in self._spare)]:
            curl.close()
        self._multi.close()
        self._active, self._spare, self._resolving = {}, [], []

    def _connect_resolved(self) -> None:
        waiting, self._resolving = self._resolving, []
        for exchange, deadline in waiting:
            if exchange.lookup.done():
                self._connect(exchange, exchange.lookup)
            elif time.monotonic() > deadline:
                self._connect(exchange, None)
            else:
                self._resolving.append((exchange, deadline))

    def _connect(self, exchange: _Exchange, answered: Lookup | None) -> None:
        probing = exchange.request.probing
        has_secrets = probing is not None and probing.has_secrets
        try:
            route = self._checked_route(exchange.destination, answered, has_secrets)
        except Refused as refusal:
            exchange.on_done(Response(failure=ADDRESS_REFUSED, detail=str(refusal)))
            return
        if route is None:
            exchange.on_done(Response(failure=NAME_NOT_RESOLVED))
            return
        handle = self._spare.pop() if self._spare else _Handle(self._trust)
        handle.prepare(exchange.request, route)
        self._active[handle.curl] = (handle, exchange)
        self._multi.add_handle(handle.curl)

    def _route(
        self, destination: Destination, answered: Lookup | None, has_secrets: bool
    ) -> "_Route | None":
        addresses = () if answered is None else answered.result()
        if not addresses and not self._policy.lets_proxy_resolve(destination):
            return None
        policy = replace(self._policy, needs_tls=True) if has_secrets else self._policy
        policy.check(addresses, is_encrypted=destination.is_encrypted)
        return _Route(destination, addresses, self._policy.proxy.url_for(destination.host))

    def _collect_finished(self) -> bool:
        _, succeeded, failed = self._multi.info_read()
        for curl, error, detail in [(curl, 0, "") for curl in succeeded] + failed:
            handle, exchange = self._active.pop(curl)
            response = handle.response(error, detail)
            self._multi.remove_handle(curl)
            self._spare.append(handle)
            exchange.on_done(response)
        return bool(succeeded or failed)


def _seconds_for(request: Request) -> float:
    if request.probing is None:
        return request.timeout.total_seconds()
    if request.probing.deadline is None:
        return request.probing.timeout.total_seconds()
    return request.probing.deadline - time.monotonic()


class _Route:
    """The checked addresses of a name, which no second lookup can change, or else the proxy."""

    def __init__(
        self, destination: Destination, addresses: tuple[Address, ...], proxy_url: str | None
    ) -> None:
        self.addresses = addresses
        self.is_encrypted = destination.is_encrypted
        self.proxy_url = proxy_url
        self.pins = (
            [] if proxy_url else listed_for_curl(destination.host, destination.port, addresses)
        )


class _Handle:
    """One reusable libcurl handle."""

    def __init__(self, trust: TrustStore) -> None:
        self._route: _Route | None = None
        self._addresses: tuple[Address, ...] = ()
        self._is_proxied = False
        self._is_encrypted = False
        self._url = ""
        self._received = 0
        self._body = b""
        self._probe: ProbeAnswer | None = None
        self._method: str | None = None
        self.curl = pycurl.Curl()
        options: dict[int, Any] = {
            # Only Tocsin's settings choose the proxy, never the environment's variables.
            pycurl.NOPROXY: "",
            pycurl.PROXY_CAINFO: trust.path,
            pycurl.PROTOCOLS: pycurl.PROTO_HTTPS | pycurl.PROTO_HTTP,
            pycurl.FOLLOWLOCATION: False,
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
            pycurl.CAINFO: trust.path,
            # Without a CA folder, libcurl parses the bundle once instead of per connection.
            pycurl.CAPATH: None,
            pycurl.NOSIGNAL: True,
            pycurl.USERAGENT: "Tocsin",
            pycurl.WRITEFUNCTION: self._read,
            pycurl.OPENSOCKETFUNCTION: self._open_socket,
        }
        for option, value in options.items():
            self.curl.setopt(option, value)

    def prepare(self, request: Request, route: _Route) -> None:
        self._received, self._body = 0, b""
        # A handle keeps its options, and in a storm the route and the URL stay the same.
        if route is not self._route:
            self._use_route(route)
        if request.url != self._url:
            self.curl.setopt(pycurl.URL, ascii_url(request.url))
            self._url = request.url
        self.curl.setopt(pycurl.HTTPHEADER, [*map(": ".join, request.headers.items()), "Expect:"])
        # To libcurl, zero means no limit.
        self.curl.setopt(pycurl.TIMEOUT_MS, max(1, math.ceil(_seconds_for(request) * 1000)))
        if request.body is None:
            self.curl.setopt(pycurl.HTTPGET, True)
        else:
            self.curl.setopt(pycurl.POSTFIELDS, request.body)
        if request.method != self._method:
            self.curl.setopt(pycurl.CUSTOMREQUEST, request.method)
            self._method = request.method
        if request.probing is not None:
            self._prepare_probe(request.probing)

    def _use_route(self, route: _Route) -> None:
        self._route = route
        self._addresses = route.addresses
        self._is_proxied = route.proxy_url is not None
        self._is_encrypted = route.is_encrypted
        self.curl.setopt(pycurl.PROXY, route.proxy_url or "")
        self.curl.setopt(pycurl.RESOLVE, route.pins)

    def _prepare_probe(self, probing: Probing) -> None:
        self._probe = ProbeAnswer(probing)
        options: dict[int, Any] = {
            pycurl.HEADERFUNCTION: self._probe.read_header,
            pycurl.WRITEFUNCTION: self._probe.read_body,
            # The empty text offers and unpacks every encoding that libcurl knows.
            pycurl.ACCEPT_ENCODING: "" if probing.reader_for else None,
            pycurl.SSL_VERIFYPEER: int(probing.verifies_tls),
            pycurl.SSL_VERIFYHOST: 2 * probing.verifies_tls,
            # A reused connection or session shows no certificate.
            pycurl.OPT_CERTINFO: 1,
            pycurl.FORBID_REUSE: 1,
            pycurl.SSL_SESSIONID_CACHE: 0,
        }
        for option, value in options.items():
            self.curl.setopt(option, value)

    def response(self, error: int, detail: str) -> Response:
        status = self.curl.getinfo(pycurl.RESPONSE_CODE)
        if self._probe is not None and (self._probe.has_whole_head or not error):
            return Response(
                status,
                certificate_expires_at=self._certificate_expiry(),
                location=self._probe.head.location,
                elapsed=timedelta(seconds=self.curl.getinfo(pycurl.TOTAL_TIME)),
                is_body_incomplete=bool(error),
            )
        if self._is_proxied and self._has_proxy_failed(error, status):
            return Response(failure=PROXY_FAILED, detail=detail or f"HTTP {status}")
        # An oversized answer is cut off, and its status still counts.
        if error and self._received <= LARGEST_ANSWER:
            return Response(failure=self._failure_of(error), detail=detail)
        delay = self.curl.getinfo(pycurl.RETRY_AFTER)
        retry_after = timedelta(seconds=delay) if delay > 0 else None
        return Response(status, retry_after, self._body)

    def _has_proxy_failed(self, error: int, status: int) -> bool:
        tunnel_status = self.curl.getinfo(pycurl.HTTP_CONNECTCODE)
        has_hung_up = error in (pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR, pycurl.E_GOT_NOTHING)
        return (
            error in (pycurl.E_COULDNT_RESOLVE_PROXY, pycurl.E_COULDNT_CONNECT)
            or tunnel_status >= HTTPStatus.MULTIPLE_CHOICES
            # Some proxies close a plain HTTP request that has a wrong login, without answering.
            or (has_hung_up and not self._is_encrypted)
            or status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED
        )

    def _failure_of(self, error: int) -> str:
        if error in _TLS_ERRORS:
            return TLS_FAILED
        # Only once the request has left: until then, closed and filtered ports must look alike.
        was_sent = self.curl.getinfo(pycurl.REQUEST_SIZE) > 0 and self._probe is None
        return TIMED_OUT if was_sent and error == pycurl.E_OPERATION_TIMEDOUT else CONNECTION_FAILED

    def _certificate_expiry(self) -> datetime | None:
        chain = self.curl.getinfo(pycurl.INFO_CERTINFO)
        if not chain:
            return None
        return datetime.fromtimestamp(ssl.cert_time_to_seconds(dict(chain[0])["Expire date"]), UTC)

    def _read(self, chunk: bytes) -> int:
        self._body += chunk[: LARGEST_ANSWER - len(self._body)]
        self._received += len(chunk)
        return 0 if self._received > LARGEST_ANSWER else len(chunk)

    def _open_socket(self, _purpose: int, target: Any) -> socket.socket | int:
        # A final check, in case libcurl reads a URL's host differently than Python did.
        if not self._is_proxied and ip_address(target.addr[0]) not in self._addresses:
            return int(pycurl.SOCKET_BAD)
        return socket.socket(target.family, target.socktype, target.protocol)
