"""A real PostgreSQL and a real Redis-compatible server, started the way `tocsin up` does."""

import itertools
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg2

from tests.support.waiting import eventually
from tocsin.local.postgres import DATABASE, Postgres
from tocsin.local.programs import POSTGRESQL, VALKEY, installed
from tocsin.local.valkey import Valkey


class Running:
    def __init__(self, server):
        self.server = server
        self.url = server.url
        self.child = server.child()

    def start(self):
        self.child.start(output=subprocess.DEVNULL)
        eventually(self.server.is_ready)

    def stop(self):
        self.child.stop()


class RunningPostgres(Running):
    _numbers = itertools.count()

    def new_database(self, template="template0"):
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def url_of(self, database):
        return self.url.replace(f"/{DATABASE}?", f"/{database}?")

    def execute(self, sql):
        with closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            connection.cursor().execute(sql)


@contextmanager
def running_postgres(package=POSTGRESQL, under="/tmp"):
    def server_in(folder):
        return Postgres(installed(package), folder / "data", folder)

    with _running(RunningPostgres, server_in, under) as it:
        yield it


@contextmanager
def running_redis(package=VALKEY):
    program = installed(package) / package.partition("=")[0]
    with _running(Running, lambda at: Valkey(program, at)) as it:
        yield it


@contextmanager
def _running(kind, make_server, under="/tmp"):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=under)))
        running = kind(make_server(folder))
        stack.callback(running.stop)
        running.start()
        yield running
