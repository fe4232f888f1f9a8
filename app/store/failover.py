"""Finding the primary among several hosts, and dropping a server that stops answering."""

import re
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import psycopg2
import structlog
from sqlalchemy import URL, exc, make_url

from app.base.errors import CannotStart

DriverConnection = psycopg2.extensions.connection
log = structlog.get_logger()

# A transaction older than this is looked for on its server, and again after each pause.
CHECK_AFTER_SECONDS = 4.0
PAUSE_SECONDS = 1.0
# One failed check may be a busy machine.
FAILED_CHECKS = 2
LONGEST_CHECK_SECONDS = 5

_HOST_LIST = re.compile(r"([\w+]+://(?:[^/?]*@)?)([^@/?]*,[^@/?]*)((?:[/?][^@]*)?)")
_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::([0-9]+))?")
_BAD_URL = (
    "TOCSIN_DATABASE_URL must look like postgresql://user:password@host/database."
    " Several hosts are written host1:5432,host2:5432."
)


def parse_url(url: str) -> URL:
    """SQLAlchemy takes libpq's list of hosts only as parameters, so it is moved there."""
    try:
        if listed := _HOST_LIST.fullmatch(url):
            hosts, ports = zip(*map(_host_and_port, listed[2].split(",")), strict=True)
            parameters = {"host": ",".join(hosts), "port": ",".join(ports)}
            address = make_url(listed[1] + listed[3]).update_query_dict(parameters)
        else:
            address = make_url(url)
        address = _with_port_for_each_host(address).set(drivername="postgresql+psycopg2")
        # This is what notices that the lists of hosts and ports differ in length.
        address.get_dialect()().create_connect_args(address)
    except (exc.ArgumentError, ValueError):
        raise CannotStart(_BAD_URL) from None
    return address


def _host_and_port(text: str) -> tuple[str, str]:
    if (match := _HOST_AND_PORT.fullmatch(text)) is None:
        raise CannotStart(_BAD_URL)
    return unquote(match[1] or match[2]), match[3] or "5432"


def _with_port_for_each_host(address: URL) -> URL:
    """To libpq, one port stands for every host."""
    hosts, port = address.query.get("host", ""), address.query.get("port", "5432")
    if isinstance(hosts, str) and isinstance(port, str) and "," in hosts and "," not in port:
        return address.update_query_dict({"port": ",".join(port for _ in hosts.split(","))})
    return address


class Connector:
    """Opens connections. Among several hosts, it takes the one that accepts writes."""

    def __init__(self) -> None:
        self._last_used: tuple[str, str] | None = None

    def connect(self, parameters: dict[str, Any]) -> DriverConnection:
        hosts = str(parameters.get("host", "")).split(",")
        if len(hosts) > 1:
            parameters = {"target_session_attrs": "read-write", **parameters}
            if "hostaddr" not in parameters:
                return self._connect_to_any(hosts, parameters)
        connection: DriverConnection = psycopg2.connect(**parameters)
        return connection

    def _connect_to_any(self, hosts: list[str], parameters: dict[str, Any]) -> DriverConnection:
        """libpq would give up at a host that accepts and then hangs up, as a proxy does."""
        ports = [port or "5432" for port in str(parameters.get("port", "")).split(",")]
        servers = zip(hosts, ports, strict=True)
        failures = []
        # Otherwise every new connection would wait for a dead first host to time out.
        for host, port in sorted(servers, key=lambda server: server != self._last_used):
            this_server: dict[str, Any] = {**parameters, "host": host, "port": port}
            try:
                connection: DriverConnection = psycopg2.connect(**this_server)
            except psycopg2.OperationalError as error:
                failures.append(str(error))
            else:
                self._last_used = host, port
                return connection
        raise psycopg2.OperationalError("".join(failures))


@dataclass(frozen=True)
class Backend:
    """The server process at the other end of a connection, and how to reach its server."""

    connection: DriverConnection
    pid: int
    parameters: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, connection: DriverConnection, pid: int, parameters: dict[str, Any]) -> "Backend":
        this_server = {"host": connection.info.host, "port": connection.info.port}
        return cls(connection, pid, {**parameters, **this_server, "target_session_attrs": "any"})


@dataclass(eq=False)
class _Watched:
    backend: Backend
    began: float
    failed_checks: int = 0


class ConnectionWatchdog:
    """Cuts the connection of a transaction that its server will never answer.

    TCP's timeouts notice a dead network. They miss a frozen server, and a proxy that keeps our
    side open after it lost the other. A slow statement on a live server is left alone.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watched: set[_Watched] = set()
        self._is_running = False

    @contextmanager
    def watching(self, backend: Backend) -> Iterator[None]:
        watched = _Watched(backend, time.monotonic())
        with self._lock:
            if not self._is_running:
                threading.Thread(target=self._run, name="database-watchdog", daemon=True).start()
                self._is_running = True
            self._watched.add(watched)
        try:
            yield
        finally:
            with self._lock:
                self._watched.remove(watched)

    def _run(self) -> None:
        while True:
            time.sleep(PAUSE_SECONDS)
            with self._lock:
                if not self._watched:
                    self._is_running = False
                    return
                cutoff = time.monotonic() - CHECK_AFTER_SECONDS
                old = [one for one in self._watched if one.began < cutoff]
            self._check(old)

    def _check(self, old: list[_Watched]) -> None:
        by_server: dict[tuple[str, int], list[_Watched]] = {}
        for one in old:
            server = one.backend.parameters["host"], one.backend.parameters["port"]
            by_server.setdefault(server, []).append(one)
        for transactions in by_server.values():
            working = _working_among([one.backend for one in transactions])
            for one in transactions:
                one.failed_checks = 0 if one.backend.pid in working else one.failed_checks + 1
                if one.failed_checks >= FAILED_CHECKS:
                    self._disconnect(one)

    def _disconnect(self, watched: _Watched) -> None:
        # Under the lock, so that the connection has not gone on to another transaction.
        with self._lock, suppress(OSError, psycopg2.InterfaceError):
            if watched in self._watched:
                descriptor = watched.backend.connection.fileno()
                with socket.socket(fileno=socket.dup(descriptor)) as duplicate:
                    duplicate.shutdown(socket.SHUT_RDWR)
                log.warning("database connection closed: its server stopped answering")


def _working_among(backends: list[Backend]) -> set[int]:
    """Asks on a thread, since the server may stop answering during this query too."""
    answer: Future[set[int]] = Future()
    threading.Thread(target=lambda: answer.set_result(_ask(backends)), daemon=True).start()
    try:
        return answer.result(LONGEST_CHECK_SECONDS)
    except TimeoutError:
        return set()


def _ask(backends: list[Backend]) -> set[int]:
    pids = [backend.pid for backend in backends]
    query = "SELECT pid FROM pg_stat_activity WHERE pid = ANY(%s) AND state IS DISTINCT FROM 'idle'"
    try:
        with closing(psycopg2.connect(**backends[0].parameters)) as other, other.cursor() as cursor:
            cursor.execute(query, [pids])
            return {pid for (pid,) in cursor}
    except psycopg2.Error as error:
        # A refusal, such as for too many connections, comes from a server that is alive.
        return set(pids) if "FATAL" in str(error) else set()
