"""The data folder: its lock, its keys, and a place for sockets."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path

from app.errors import CannotStart

_RUN_PREFIX = "tocsin-run-"


class DataFolder:
    def __init__(self, path: Path | None) -> None:
        self.path = (path or user_data_path("tocsin")).expanduser().resolve()
        self.secrets = self.path / "secrets"
        self.postgres = self.path / "postgres"
        self.admin_token = self.path / "admin.token"
        self._run_link = self.path / "run"

    @contextmanager
    def claimed(self) -> Iterator[Path]:
        """Hold the folder, and yield a new one for sockets and other passing files."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.secrets.mkdir(mode=0o700, exist_ok=True)
            lock = (self.path / "lock").open("a")
        except OSError as error:
            raise CannotStart(
                f"Cannot use {self.path}: {error.strerror}. Choose another with --data-dir."
            ) from None
        # The kernel drops the lock when this process ends, however it ends.
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CannotStart(
                    f"Tocsin is already running in {self.path}."
                    " Stop it, or choose another folder with --data-dir."
                ) from None
            self._remove_run_folder()
            try:
                yield self._make_run_folder()
            finally:
                self._remove_run_folder()

    def master_key(self) -> str:
        return keep_private(self.path / "master.key", lambda: secrets.token_hex(32))

    def _make_run_folder(self) -> Path:
        # A socket's path holds about 100 bytes, so this cannot be under the data folder or TMPDIR.
        folder = Path(tempfile.mkdtemp(prefix=_RUN_PREFIX, dir="/tmp"))
        self._run_link.symlink_to(folder)
        return folder

    def _remove_run_folder(self) -> None:
        if self._run_link.is_symlink():
            folder = self._run_link.readlink()
            if folder.name.startswith(_RUN_PREFIX):
                shutil.rmtree(folder, ignore_errors=True)
            self._run_link.unlink()


def keep_private(path: Path, make: Callable[[], str]) -> str:
    """The file's text. If there is none, it is made, written at mode 0600 and flushed to disk."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(make() + "\n")
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    return path.read_text("utf-8-sig").strip()
