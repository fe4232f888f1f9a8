"""A private PostgreSQL, reachable only through a Unix socket."""

import os
import shutil
import signal
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg2

from app.base.errors import CannotStart
from tocsin.local.accounts import Account, hand_over, initdb_account, server_account
from tocsin.local.child import Child

USER = "tocsin"
DATABASE = "postgres"
# Replaying the log after a crash can take a while.
START_SECONDS = 600

# Durability keeps PostgreSQL's defaults: fsync, synchronous_commit and full_page_writes are on.
_SETTINGS = {
    "listen_addresses": "",
    "log_min_messages": "warning",
    "log_checkpoints": "off",
    # A failed statement would put an alert's text in the log.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_line_prefix": "%m postgres[%p] ",
    # Frees the space of delivered messages sooner, which keeps the queue's head quick to find.
    "autovacuum_naptime": "15s",
    # Nothing subscribes to another server, so it needs no process for that.
    "max_logical_replication_workers": "0",
}


class Postgres:
    def __init__(self, programs: Path, data: Path, run_folder: Path) -> None:
        self._programs = programs
        self._data = data
        self._sockets = run_folder / "postgres"
        self._account = server_account()
        self.url = f"postgresql://{USER}@/{DATABASE}?host={quote(str(self._sockets))}"

    def child(self) -> Child:
        """The server, not yet started. The cluster is created if it does not exist."""
        _make_private(self._sockets, self._account)
        if self._account is not None:
            self._sockets.parent.chmod(0o711)
        if not self._data.exists():
            self._create_cluster()
        settings = {**_SETTINGS, "unix_socket_directories": str(self._sockets)}
        options = [f"--{name}={value}" for name, value in settings.items()]
        server = self._program("postgres", self._data, self._account, *options)
        server.before_start = self._prepare_start
        server.stop_signal = signal.SIGINT
        server.orphan_signal = signal.SIGQUIT
        return server

    def is_ready(self) -> bool:
        try:
            with closing(psycopg2.connect(self.url, connect_timeout=3)):
                return True
        except psycopg2.OperationalError:
            return False

    def _create_cluster(self) -> None:
        # Build in a temporary folder and rename, so that an interruption leaves no partial data.
        draft = self._data.with_name(self._data.name + ".new")
        shutil.rmtree(draft, ignore_errors=True)
        account = initdb_account()
        _make_private(draft, account)
        options = (f"--username={USER}", "--auth=trust", "--encoding=UTF8", "--locale=C")
        try:
            initdb = self._program("initdb", draft, account, *options).start(output=subprocess.PIPE)
        except PermissionError:
            raise CannotStart(
                f"PostgreSQL's account cannot run the programs in {self._programs}."
                " Set TOCSIN_CACHE_DIR to a folder that every account can enter."
            ) from None
        output, _ = initdb.communicate()
        if initdb.returncode:
            raise CannotStart(f"Cannot create the database:\n{output.decode(errors='replace')}")
        draft.rename(self._data)

    def _program(self, name: str, data: Path, account: Account | None, *options: str) -> Child:
        # The account may be unable to walk the path to its own folder: root's home is closed to
        # it. It starts inside the folder, and reaches it by this name instead.
        path = "/proc/self/cwd" if account else str(data)
        command = [str(self._programs / name), "-D", path, *options]
        return Child(name, command, {"PATH": os.defpath}, folder=data, account=account)

    def _prepare_start(self) -> None:
        self._clear_last_run()
        if self._account is not None:
            hand_over(self._data, self._account)

    def _clear_last_run(self) -> None:
        """End what a killed server left running, and remove its lock files.

        PostgreSQL would trust the process id in them, which after a reboot may be anyone's.
        """
        lock_files = [self._data / "postmaster.pid", *self._sockets.glob("*.lock")]
        if not any(path.exists() for path in lock_files):
            return
        for process in psutil.process_iter(["name", "cwd"]):
            if process.info["name"] == "postgres" and process.info["cwd"] == str(self._data):
                with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                    process.send_signal(signal.SIGQUIT)
                    process.wait(2)
        for path in lock_files:
            path.unlink(missing_ok=True)


def _make_private(folder: Path, account: Account | None) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    if account is not None:
        os.chown(folder, *account)
