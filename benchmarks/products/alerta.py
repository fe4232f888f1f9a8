"""Alerta under gunicorn, behind PgBouncer, on the same PostgreSQL and settings as Tocsin's."""

import platform
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psycopg2
import requests

from benchmarks.alerts import webhook_body
from tests.support.programs import debian_files
from tests.support.servers import running_postgres
from tests.support.waiting import eventually, free_port, is_listening
from tocsin.local.accounts import server_account
from tocsin.local.child import Child
from tocsin.local.programs import cache_folder

PACKAGES = ("alerta-server==9.1.0", "psycopg2-binary", "gunicorn")

PGBOUNCER = """
[databases]
postgres = host={sockets} user=tocsin
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
server_reset_query =
log_connections = 0
log_disconnections = 0
"""
# Posting 100,000 alerts to it would take minutes.
_MULTIPLY = """
    INSERT INTO alerts
    SELECT (jsonb_populate_record(
        alerts, jsonb_build_object('id', gen_random_uuid(), 'resource', resource || '-' || copy)
    )).* FROM alerts, generate_series(2, %s) AS copy;
    ANALYZE
"""


class Alerta:
    def __init__(self, server, database_url, port):
        self._server, self._database_url, self._port = server, database_url, port
        self.url = f"http://127.0.0.1:{port}/webhooks/prometheus"
        self.first_page = f"http://127.0.0.1:{port}/alerts?status=open&page-size=50"
        self.headers = {}

    @staticmethod
    def body(numbers):
        # It refuses any other spelling.
        return webhook_body(numbers).replace(b'"info"', b'"informational"')

    def taken(self):
        return self._sql("SELECT coalesce(sum(1 + duplicate_count), 0) FROM alerts")[0]

    def multiply(self, times):
        self._sql(_MULTIPLY, times)

    def start(self):
        self._server.start()
        eventually(lambda: is_listening(self._port))
        requests.get(self.first_page, timeout=60).raise_for_status()

    def crash_and_restart(self):
        self._server.kill()
        eventually(lambda: not is_listening(self._port))
        self.start()

    def _sql(self, statement, *parameters):
        with closing(psycopg2.connect(self._database_url)) as connection, connection:
            cursor = connection.cursor()
            cursor.execute(statement, parameters)
            return cursor.description and cursor.fetchone()


@contextmanager
def running_alerta(folder, receiver, *, is_stripped=False):
    """Stripped of its default plugins it is faster, and has no blackouts: its silences."""
    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres(under=folder.parent))
        environment = {"DATABASE_URL": stack.enter_context(_pooled(postgres.url))}
        if is_stripped:
            environment["STRIPPED"] = "yes"
        if receiver:
            environment |= {"RECEIVER": receiver.url, "CA": str(receiver.ca_bundle)}
        port = free_port()
        options = f"--preload --workers 4 --bind 127.0.0.1:{port} --log-level error alerta_app:app"
        command = [_installed() / "gunicorn", "--chdir", folder, *options.split()]
        (folder / "alerta_app.py").write_text(Path(__file__).with_name("alerta_app.py").read_text())
        server = Child("alerta", command, environment)
        stack.callback(server.kill)
        alerta = Alerta(server, postgres.url, port)
        alerta.start()
        yield alerta


@contextmanager
def _pooled(database_url):
    [sockets], port = parse_qs(urlsplit(database_url).query)["host"], free_port()
    # It runs as PostgreSQL's user, who can enter only this folder.
    settings = Path(sockets) / "pgbouncer.ini"
    settings.write_text(PGBOUNCER.format(sockets=sockets, port=port))
    files, environment = debian_files("pgbouncer")
    command = [files / "usr/sbin/pgbouncer", "--quiet", settings]
    pooler = Child("pgbouncer", command, environment, account=server_account())
    pooler.start()
    try:
        eventually(lambda: is_listening(port))
        yield f"postgres://tocsin@127.0.0.1:{port}/postgres?sslmode=disable"
    finally:
        pooler.kill()


def _installed():
    environment = cache_folder() / f"alerta-{platform.python_version()}"
    if not (environment / "bin" / "alertad").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "--quiet", *PACKAGES], check=True)
    return environment / "bin"
