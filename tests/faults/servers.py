"""The campaign's PostgreSQL and Redis. Each can fail over to a replica."""

import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg2
from psycopg2.extras import NamedTupleCursor

from tests.faults.disk import Disk
from tests.faults.processes import signal_family
from tests.faults.relay import Relay
from tests.support.redis_nodes import running_node
from tests.support.servers import RunningPostgres
from tests.support.waiting import eventually
from tocsin.local.postgres import DATABASE, USER, Postgres
from tocsin.local.programs import POSTGRESQL, installed

_HAS_SYNCHRONOUS_REPLICA = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"


class PostgresPair:
    """Two places for a server, both in the roles' URL. The primary moves between them."""

    def __init__(self, stack, with_slow_faults):
        self._stack = stack
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o711)
        self._places = [folder / "first", folder / "second"]
        sockets = [place / "postgres" for place in self._places]
        if with_slow_faults:
            self.disk = stack.enter_context(Disk(folder).mounted())
            self.relays = [
                stack.enter_context(Relay(one / ".s.PGSQL.5432").running()) for one in sockets
            ]
            hosts = ",".join(relay.address for relay in self.relays)
            self.url = f"postgresql://{USER}@{hosts}/{DATABASE}"
        else:
            hosts = ",".join(quote(str(one)) for one in sockets)
            self.url = f"postgresql://{USER}@/{DATABASE}?host={hosts}"
        for place in self._places:
            place.mkdir()
        self.primary = self._start(self._places[0])

    def sql(self, statement, **parameters):
        with closing(psycopg2.connect(self.primary.url, cursor_factory=NamedTupleCursor)) as link:
            cursor = link.cursor()
            cursor.execute(statement, parameters)
            return cursor.fetchall()

    def fail_over(self):
        """Attach a synchronous replica, kill the primary under load, and promote the replica."""
        self._places.reverse()
        self._copy_primary(self._places[0] / "data")
        replica = self._start(self._places[0])
        self.primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.sql("SELECT pg_reload_conf()")
        eventually(lambda: self.sql(_HAS_SYNCHRONOUS_REPLICA))
        # Commits from before then did not wait for the replica.
        [[written]] = self.sql("SELECT pg_current_wal_lsn()")
        caught_up = "SELECT FROM pg_stat_replication WHERE flush_lsn >= %(written)s"
        eventually(lambda: self.sql(caught_up, written=written))
        time.sleep(2)
        signal_family(self.primary.child.process, signal.SIGKILL)
        self.primary.child.kill()
        time.sleep(1)
        replica.execute("SELECT pg_promote()")
        self.primary = replica

    def start_if_it_stopped(self):
        """With no room for its log PostgreSQL exits, and an operator would start it again."""

        def is_up():
            if not self.primary.child.is_running:
                self.primary.start()
            return self.primary.server.is_ready()

        eventually(is_up)

    def _start(self, place):
        server = RunningPostgres(Postgres(installed(POSTGRESQL), place / "data", place))
        self._stack.callback(server.stop)
        server.start()
        return server

    def _copy_primary(self, data):
        shutil.rmtree(data, ignore_errors=True)
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        command = [installed(POSTGRESQL) / "pg_basebackup", "-d", self.primary.url, "-D", data]
        subprocess.run([*command, *options], check=True)


class ManagedRedis:
    """One address that follows the primary, as a managed service gives."""

    def __init__(self, stack):
        self.primary = stack.enter_context(running_node())
        self._spare = stack.enter_context(running_node())
        self.relay = stack.enter_context(Relay(self.primary.socket_path).running())
        self.url = f"redis://{self.relay.address}"

    def fail_over(self):
        """Open connections stay with the old primary, which is now a read-only replica."""
        old, new = self.primary, self._spare
        new.follow(old)
        new.wait_until_in_step()
        new.promote()
        old.follow(new)
        # The address follows a moment later.
        time.sleep(2)
        self.relay.destination = new.socket_path
        self.primary, self._spare = new, old


@contextmanager
def running_servers(with_slow_faults):
    with ExitStack() as stack:
        yield PostgresPair(stack, with_slow_faults), ManagedRedis(stack)
