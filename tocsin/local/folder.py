"""The data folder: its lock, its keys, and a place for sockets."""

import fcntl
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from app.base.errors import CannotStart, Conflict
from app.base.secrets import REFERENCE_PATTERN
from tocsin.local.instance import TOKEN_FILE, data_path

MASTER_KEY_FILE = "master.key"
PREVIOUS_KEY_FILE = "master.key.previous"
_UNUSED_KEY_MARKER = "rotation-needs-restart"
_PRIVATE_FILE = re.compile(rf"master\.key(\.previous)?|admin\.token|secrets/{REFERENCE_PATTERN}")
_RUN_PREFIX = "tocsin-run-"


class DataFolder:
    def __init__(self, path: Path | None) -> None:
        self.path = data_path(path)
        self.secrets = self.path / "secrets"
        self.postgres = self.path / "postgres"
        self.admin_token = self.path / TOKEN_FILE
        self.run_link = self.path / "run"

    @contextmanager
    def claimed(self) -> Iterator[Path]:
        """Lock the folder, and yield a new folder for sockets and other temporary files."""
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
        return keep_private(self.path / MASTER_KEY_FILE, lambda: secrets.token_hex(32))

    def previous_master_key(self) -> str:
        path = self.path / PREVIOUS_KEY_FILE
        return path.read_text("utf-8-sig").strip() if path.exists() else ""

    def rotate_master_key(self) -> None:
        if self.previous_master_key():
            raise Conflict("A rotation is under way. End it with --finish first.")
        if not (self.path / MASTER_KEY_FILE).exists():
            raise Conflict(f"{self.path} holds no master key. Give --data-dir.")
        (self.path / MASTER_KEY_FILE).rename(self.path / PREVIOUS_KEY_FILE)
        self.master_key()
        self.note_master_key_unused()

    def note_master_key_unused(self) -> None:
        (self.path / _UNUSED_KEY_MARKER).touch()

    def note_master_key_in_use(self) -> None:
        (self.path / _UNUSED_KEY_MARKER).unlink(missing_ok=True)

    def forget_previous_key(self) -> None:
        if (self.path / _UNUSED_KEY_MARKER).exists():
            raise Conflict(
                "Restart Tocsin first. Until then, only the old key can decrypt the stored secrets."
            )
        (self.path / PREVIOUS_KEY_FILE).unlink(missing_ok=True)

    def private_files(self) -> dict[str, bytes]:
        """Its keys and secrets, by their paths within it."""
        paths = {
            str(p.relative_to(self.path)): p
            for p in [*self.path.glob("*"), *self.secrets.glob("*")]
        }
        return {name: p.read_bytes() for name, p in paths.items() if _PRIVATE_FILE.fullmatch(name)}

    def write_private_files(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            if _PRIVATE_FILE.fullmatch(name):
                (self.path / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_private(self.path / name, content)

    def _make_run_folder(self) -> Path:
        # A socket's path holds about 100 bytes, so this cannot be under the data folder or TMPDIR.
        folder = Path(tempfile.mkdtemp(prefix=_RUN_PREFIX, dir="/tmp"))
        self.run_link.symlink_to(folder)
        return folder

    def _remove_run_folder(self) -> None:
        if self.run_link.is_symlink():
            folder = self.run_link.readlink()
            if folder.name.startswith(_RUN_PREFIX):
                shutil.rmtree(folder, ignore_errors=True)
            self.run_link.unlink()


def keep_private(path: Path, make: Callable[[], str]) -> str:
    """The file's text, which is made first if there is none."""
    if not path.exists():
        write_private(path, f"{make()}\n".encode())
    return path.read_text("utf-8-sig").strip()


def write_private(path: Path, content: bytes) -> None:
    """Write the file atomically, with mode 0600, and flush it to disk."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
