"""A database that is read-only, out of space, failed over or silent."""

import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from app.base.errors import CannotStart, Unavailable
from app.store import failover as db_failover
from app.store.db import Database
from app.store.writable import prove_writable
from app.watch.monitors import workers
from tests.support.servers import running_postgres
from tests.support.visitor import Visitor


def reconnect_with(world, postgres, setting):
    [(name,)] = world.sql("SELECT current_database()")
    postgres.execute(f"ALTER DATABASE {name} {setting}")
    world.restart()


@pytest.mark.parametrize(
    "setting",
    # A limit on temporary files stands in for a full disk. The fault campaign fills a real one.
    ["default_transaction_read_only = on", "temp_file_limit = 0"],
)
def test_health_proves_that_an_alert_can_be_written(world, postgres, receiver, setting):
    def health():
        with suppress(Unavailable):
            world.sweep("proof-of-life")
        database = world.get("/status/checkup")["findings"][0]["state"]
        return world.send("GET", "/readyz", b"", {})[0], database, len(receiver.attempts)

    world.restart(heartbeat_url=receiver.url)
    world.runtime.run(partial(workers.beat, queues=["deliveries"]))
    assert health() == (200, "ok", 1)

    reconnect_with(world, postgres, f"SET {setting}")
    assert health() == (503, "problem", 1)

    reconnect_with(world, postgres, "RESET ALL")
    assert health() == (200, "ok", 2)
    assert world.count("/events") == 0


def test_a_read_only_database_is_named_as_the_cause(world, postgres, hook):
    reconnect_with(world, postgres, "SET default_transaction_read_only = on")

    status, answer = hook.raw(b'{"name": "DiskFull"}')

    assert (status, "read-only" in answer["message"]) == (503, True)


def test_no_view_of_health_looks_well_on_a_read_only_database(world, postgres):
    visitor = Visitor(world).signed_in_as("viewer")
    reconnect_with(world, postgres, "SET default_transaction_read_only = on")

    assert "read-only" in visitor.text("/")
    assert "\ntocsin_database_up 0.0\n" in visitor.get("/metrics").text
    # The workers cannot report, which is no fault of theirs.
    subjects = [one["subject"] for one in world.get("/status")["problems"]]
    assert subjects == ["PostgreSQL", "Redis"]


def test_the_overview_and_status_show_a_missing_worker(world):
    visitor = Visitor(world).signed_in_as("viewer")

    def is_shown():
        problems = [one["subject"] for one in world.get("/status")["problems"]]
        return "deliveries workers" in problems, "no message is sent" in visitor.text("/")

    assert is_shown() == (True, True)
    world.runtime.run(partial(workers.beat, queues=["deliveries"]))
    assert is_shown() == (False, False)


def test_a_missing_right_is_named_as_the_cause(world):
    def insert_without_rights(work):
        work.execute_sql("SET LOCAL ROLE pg_read_all_data", {})
        prove_writable(work)

    with pytest.raises(Unavailable, match="lacks a right"):
        world.runtime.run(insert_without_rights)


@pytest.mark.parametrize(
    ("url", "hosts", "ports"),
    [
        ("postgresql://u:p%40,w@a:1,b/db?sslmode=require", "a,b", "1,5432"),
        ("postgres://[fd00::1]:1,[fd00::2]:2/db", "fd00::1,fd00::2", "1,2"),
        ("postgresql://u@%2Frun%2Fa,%2Frun%2Fb/db", "/run/a,/run/b", "5432,5432"),
        ("postgresql://u@/db?host=a,b&port=1,2", "a,b", "1,2"),
        ("postgresql://u@/db?host=a,b&port=1", "a,b", "1,1"),
    ],
)
def test_libpq_s_ways_to_list_hosts(url, hosts, ports):
    parsed = Database(url).engine.url

    assert (parsed.query["host"], parsed.query["port"], parsed.database) == (hosts, ports, "db")


def test_a_comma_in_a_password_lists_no_hosts():
    parsed = Database("postgresql://u:a,b/c@db:1/db").engine.url

    assert (parsed.password, parsed.host) == ("a,b/c", "db")


@pytest.mark.parametrize("hosts", ["a:x,b", "a,,b", "/db?host=a,b,c&port=1,2"])
def test_a_bad_list_of_hosts_is_refused_without_being_quoted(hosts):
    with pytest.raises(CannotStart, match="Several hosts") as refusal:
        Database(f"postgresql://u:hunter2@{hosts}")

    assert "hunter2" not in str(refusal.value)


class Proxy:
    """A TCP proxy before a server's socket. It can drop bytes while it keeps connections open."""

    def __init__(self, postgres):
        folder = Database(postgres.url).engine.url.query["host"]
        self._server = str(Path(folder) / ".s.PGSQL.5432")
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = [self.listener]
        self.accepted = 0
        self.is_cut_off = False
        self._forgotten = []
        threading.Thread(target=self._accept, daemon=True).start()

    def forget_connections(self):
        self._forgotten = list(self.sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server = self.listener.accept()[0], socket.socket(socket.AF_UNIX)
                self.sockets += [client, server]
                self.accepted += 1
                server.connect(self._server)
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(65536):
                if not self.is_cut_off and source not in self._forgotten:
                    sink.sendall(chunk)


@contextmanager
def proxied(*servers):
    """A database whose URL lists a proxy for each server."""
    proxies = [Proxy(server) for server in servers]
    hosts = ",".join(proxy.address for proxy in proxies)
    database = Database(f"postgresql://tocsin@{hosts}/postgres?connect_timeout=2")
    yield database, *proxies
    database.engine.dispose()
    for one in (one for proxy in proxies for one in proxy.sockets):
        with one, suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)


def write(database):
    """Returns the socket folder of the server that took the write."""
    sql = "CREATE TEMP TABLE t () ON COMMIT DROP; SHOW unix_socket_directories"
    return database.run(lambda tx: tx.execute_sql(sql, {}).scalar())


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(db_failover, "CHECK_AFTER_SECONDS", 0.1)
    monkeypatch.setattr(db_failover, "PAUSE_SECONDS", 0.1)


def test_writes_follow_the_host_that_accepts_them(postgres):
    with ExitStack() as stack:
        old = stack.enter_context(running_postgres())
        database, first, _ = stack.enter_context(proxied(old, postgres))
        assert write(database) in old.url

        old.execute("ALTER DATABASE postgres SET default_transaction_read_only = on")
        database.run(lambda tx: tx.execute_sql("SET default_transaction_read_only = on", {}))
        assert write(database) in postgres.url

        asked = first.accepted
        database.engine.dispose()
        assert (write(database) in postgres.url, first.accepted) == (True, asked)


def test_a_server_that_is_cut_off_fails_the_transaction_and_is_used_again(postgres, impatient):
    with proxied(postgres) as (database, proxy):
        write(database)

        proxy.is_cut_off = True
        with pytest.raises(Unavailable, match="not answering"):
            write(database)

        proxy.is_cut_off = False
        assert write(database) in postgres.url


def test_a_connection_that_a_proxy_forgot_is_replaced(postgres, impatient):
    with proxied(postgres) as (database, proxy):
        write(database)

        proxy.forget_connections()

        assert write(database) in postgres.url


def test_a_slow_statement_on_a_live_server_is_left_alone(postgres, impatient):
    attempts = []

    def wait_for_checks(tx):
        attempts.append(tx)
        while proxy.accepted < 5:
            tx.execute_sql("SELECT pg_sleep(0.2)", {})

    with proxied(postgres) as (database, proxy):
        database.run(wait_for_checks)

    assert len(attempts) == 1
