"""Secrets by reference: an environment variable, or a file of that name in the secrets folder."""

import os
import re
import time
from pathlib import Path

PREFIX = "TOCSIN_SECRET_"
REFERENCE_PATTERN = PREFIX + r"[A-Z0-9_]{1,100}"

_RESCAN_SECONDS = 1.0


class Secrets:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._values: frozenset[str] = frozenset()
        self._scanned_at = float("-inf")
        self._folder_stamp = 0

    def get(self, reference: str) -> str | None:
        """The value as it is now, or None if it is not set here."""
        if not re.fullmatch(REFERENCE_PATTERN, reference):
            return None
        return os.environ.get(reference) or self._read_file(reference)

    def values(self) -> frozenset[str]:
        """Every secret this process can read. It stays the same object until one changes."""
        stamp = self._stamp()
        if stamp != self._folder_stamp or time.monotonic() - self._scanned_at > _RESCAN_SECONDS:
            found = frozenset(filter(None, map(self.get, self._references())))
            if found != self._values:
                self._values = found
            self._scanned_at, self._folder_stamp = time.monotonic(), stamp
        return self._values

    def _references(self) -> list[str]:
        files = [path.name for path in self._folder.glob(PREFIX + "*")] if self._folder else []
        return files + [name for name in os.environ if name.startswith(PREFIX)]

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
