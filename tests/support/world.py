"""Tocsin in this process, on a real database whose clock stands still until a test moves it."""

from datetime import UTC, datetime, timedelta
from functools import cache

from jinja2 import BytecodeCache

from api.factory import attach_runtime, build_app
from app.access.tokens import ensure_admin_token, new_token
from app.base.durations import parse_duration
from app.base.settings import Settings
from app.delivery.dispatcher import Dispatcher
from app.domain.events.raw import unpack
from app.intake.listening import mark_listening
from app.jobs.approval_readings import take_readings
from app.jobs.worker import run_next_job
from app.maintenance.sweeps import SWEEPS
from app.store.db import Database
from app.store.runtime import Runtime, WorkerTask
from app.store.sweeps.run import run_sweep
from app.store.tables import metadata
from migrations.runner import migrate
from tests.support.client import Client

STOPPED_CLOCK = """
    CREATE TABLE test_clock AS SELECT now() AS moment;
    CREATE OR REPLACE FUNCTION tocsin_now() RETURNS timestamptz LANGUAGE sql
    RETURN (SELECT moment FROM test_clock);
"""


def prepare_template(postgres):
    """The name of a database from which worlds are copied."""
    name = postgres.new_database()
    database = Database(postgres.url_of(name))
    migrate(database)
    database.run(lambda tx: tx.execute_sql(STOPPED_CLOCK, {}))
    database.engine.dispose()
    return name


# Building it takes longer than most tests do, and a process has one world at a time.
_application = cache(build_app)


class _CompiledTemplates(BytecodeCache):
    """Each world has a new console, which would compile every template again."""

    def __init__(self):
        self._by_key = {}

    def load_bytecode(self, bucket):
        bucket.code = self._by_key.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._by_key[bucket.key, bucket.checksum] = bucket.code


_compiled_templates = _CompiledTemplates()


class World(Client):
    def __init__(self, **settings):
        self.settings = {"master_key": "a master key for tests", **settings}
        self.token = new_token()
        self.peer = "127.0.0.1"
        self.wake_ups = []
        self.has_job_worker = True
        self._runtimes = []
        self.app = _application()
        self.restart()
        self.set_clock(datetime.now(UTC).replace(microsecond=0))
        self.sql("UPDATE listening SET since = tocsin_now(), until = tocsin_now()")
        ensure_admin_token(self.runtime, self.token)

    def restart(self, **changed_settings):
        """Carry on as a new process would: with nothing but the database."""
        self.settings.update(changed_settings)
        self.runtime = self.another_runtime()
        attach_runtime(self.app, self.runtime, is_broker_up=lambda: False)
        self.app.extensions["tocsin.console"].jinja_env.bytecode_cache = _compiled_templates
        self._dispatcher = None

    def another_runtime(self):
        self._runtimes.append(Runtime(Settings(**self.settings), self._wake))
        return self._runtimes[-1]

    def close(self):
        for runtime in self._runtimes:
            runtime.database.engine.dispose()

    def send(self, method, path, body, headers):
        response = self.app.test_client().open(
            path, method=method, data=body, headers=headers, environ_base={"REMOTE_ADDR": self.peer}
        )
        return (
            response.status_code,
            response.json if response.is_json and response.data else response.text,
        )

    def sql(self, statement, **parameters):
        def run(work):
            result = work.execute_sql(statement, parameters)
            return result.all() if result.returns_rows else None

        return self.runtime.run(run)

    def secret(self, name, value):
        reference = f"TOCSIN_SECRET_{name}"
        (self.settings["secrets_dir"] / reference).write_bytes(value.encode())
        return reference

    def set_clock(self, moment):
        self.now = moment
        self.sql("UPDATE test_clock SET moment = %(moment)s", moment=moment)

    def at(self, duration):
        """The time that long from now, or that long ago with a minus sign."""
        offset = parse_duration(duration.lstrip("-"))
        return self.now - offset if duration.startswith("-") else self.now + offset

    def advance(self, duration, *, listening=True):
        self.set_clock(self.at(duration))
        if listening:
            self.sql("UPDATE listening SET until = tocsin_now()")
        else:
            self.runtime.run(mark_listening)

    def sweep(self, name):
        run_sweep(self.runtime, name, timedelta(), SWEEPS[name])

    def deliver(self):
        self._dispatcher = self._dispatcher or Dispatcher(self.runtime)
        self._dispatcher.drain()

    def run_jobs(self):
        """Run every job that can start, then report what they found."""
        while run_next_job(self.runtime):
            self.advance("1s")
        self.sweep("outcomes")

    def evaluate(self, monitor, after="0"):
        """Run the evaluator that much later. Returns the subjects for which the monitor fires."""
        self.advance(after)
        self.sweep("monitors")
        firing = self.items("/alerts?state=firing&source=monitor")
        return sorted(alert["instance"] for alert in firing if alert["name"] == monitor)

    def queued(self, channel="ops"):
        """The kind of each message ever queued for the channel, oldest first."""
        return [delivery["kind"] for delivery in self.items(f"/deliveries?channel={channel}")]

    def dump(self):
        """Everything in the database, as text."""
        rows = [self.sql(f"SELECT t::text FROM {table} AS t") for table in metadata.tables]
        bodies = [unpack(row.packed) for row in self.sql("SELECT packed FROM raw_bodies")]
        return repr(rows + bodies)

    def _wake(self, task):
        self.wake_ups.append(task)
        # A person is waiting for this one, so it cannot be left to the test.
        if task is WorkerTask.READINGS and self.has_job_worker:
            take_readings(self.runtime)
