"""Secrets by reference: an environment variable, a file of that name, or else a stored value."""

import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from app.base.domain_names import BadName, ascii_url

PREFIX = "TOCSIN_SECRET_"
REFERENCE_PATTERN = PREFIX + r"[A-Z0-9_]{1,100}"

_RESCAN_SECONDS = 1.0

Origin = Literal["environment", "file", "stored"]


class StoredValue(NamedTuple):
    value: str
    # Whoever wrote it had the execute permission.
    is_for_jobs: bool


class Secrets:
    def __init__(
        self, folder: Path | None, stored: Callable[[], Mapping[str, StoredValue]] = dict
    ) -> None:
        """`stored` must answer from memory: secrets are read while the database is down."""
        self._folder = folder
        self._stored = stored
        self._values: frozenset[str] = frozenset()
        self._scanned_at = float("-inf")
        self._folder_stamp = 0

    def get(self, reference: str) -> str | None:
        """The value as it is now, or None if it is not set here."""
        if not re.fullmatch(REFERENCE_PATTERN, reference):
            return None
        if value := self._get_local(reference):
            return value
        stored = self._stored().get(reference)
        return stored.value if stored else None

    def origin_of(self, reference: str) -> Origin | None:
        if self.get(reference) is None:
            return None
        if os.environ.get(reference):
            return "environment"
        return "file" if self._read_file(reference) else "stored"

    def for_jobs(self) -> "Secrets":
        """A job's variables and repository decide what it runs, so writing them needs execute."""
        usable = {name: one for name, one in self._stored().items() if one.is_for_jobs}
        return Secrets(self._folder, lambda: usable)

    def as_if_stored(self, values: Mapping[str, str]) -> "Secrets":
        """For trying values before they are stored. No job can use them."""
        added = {name: StoredValue(value, is_for_jobs=False) for name, value in values.items()}
        stored = {**self._stored(), **added}
        return Secrets(self._folder, lambda: stored)

    def local_values(self) -> frozenset[str]:
        """Those of variables and files. It stays the same object until one changes."""
        stamp = self._stamp()
        if stamp != self._folder_stamp or time.monotonic() - self._scanned_at > _RESCAN_SECONDS:
            found = frozenset(filter(None, map(self._get_local, self._references())))
            if found != self._values:
                self._values = found
            self._scanned_at, self._folder_stamp = time.monotonic(), stamp
        return self._values

    def local_names(self) -> list[str]:
        """Those that are set here as variables or files."""
        return sorted(filter(self._get_local, set(self._references())))

    def _get_local(self, reference: str) -> str | None:
        return os.environ.get(reference) or self._read_file(reference)

    def _references(self) -> list[str]:
        files = [path.name for path in self._folder.glob(PREFIX + "*")] if self._folder else []
        names = [*files, *os.environ]
        return [name for name in names if re.fullmatch(REFERENCE_PATTERN, name)]

    def _stamp(self) -> int:
        try:
            return self._folder.stat().st_mtime_ns if self._folder else 0
        except OSError:
            return 0

    def _read_file(self, reference: str) -> str | None:
        if self._folder is None:
            return None
        try:
            text = (self._folder / reference).read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError):
            return None
        # Editors and `echo` end a file with a line break that is not part of the secret.
        return text.rstrip("\n") or None


class BadSecret(Exception):
    """The message names the reference, never the value."""


def read_secret(secrets: Secrets, reference: str) -> str:
    value = secrets.get(reference)
    if value is None:
        raise BadSecret(f"secret {reference} is not set on the worker")
    return value


def read_token(secrets: Secrets, reference: str) -> str:
    """A secret that goes into a URL or a header. Space around it comes from pasting."""
    token = read_secret(secrets, reference).strip()
    if token.startswith(("https://", "http://")) and token.isprintable():
        with suppress(BadName):
            token = ascii_url(token)
    if not token.isascii() or not token.isprintable():
        raise BadSecret(f"secret {reference} must be one line of plain ASCII")
    return token
