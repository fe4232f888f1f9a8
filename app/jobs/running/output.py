"""A job's output: redacted a line at a time, and bounded by keeping its start and its end."""

import re
from collections import deque

from app.base.redaction import Redactor

# In characters.
HEAD = 768 * 1024
TAIL = 256 * 1024

_KEY_BEGINS = re.compile("-----BEGIN [A-Z ]*PRIVATE KEY")


class Output:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self.last_line = ""
        self._unsaved: list[str] = []
        self._room = HEAD
        self._tail: deque[str] = deque()
        self._tail_size = 0
        self._left_out = 0
        self._is_inside_key = False

    def write(self, lines: str) -> None:
        """Add one or more whole lines."""
        text = self.redactor.text(self._without_rest_of_key(lines).replace("\0", "\ufffd"))
        self.last_line = text.rstrip().rpartition("\n")[2] or self.last_line
        head, rest = text[: self._room], text[self._room :]
        self._room -= len(head)
        if head:
            self._unsaved.append(head)
        if rest:
            self._keep_at_end(rest[-TAIL:])
            self._left_out += max(len(rest) - TAIL, 0)

    def close(self) -> None:
        if self._left_out:
            self._unsaved.append(f"\n[{self._left_out:,} characters left out]\n")
        self._unsaved += self._tail
        self._tail.clear()

    @property
    def unsaved(self) -> str:
        return "".join(self._unsaved)

    def mark_saved(self) -> None:
        self._unsaved.clear()

    def _keep_at_end(self, text: str) -> None:
        self._tail.append(text)
        self._tail_size += len(text)
        while self._tail_size > TAIL:
            dropped = len(self._tail.popleft())
            self._tail_size -= dropped
            self._left_out += dropped

    def _without_rest_of_key(self, lines: str) -> str:
        """The redactor masks a private key from its first line, so it must see the others here."""
        if self._is_inside_key:
            _, end, after = lines.partition("-----END ")
            if not end:
                return ""
            lines = after.partition("\n")[2]
        begins = [found.start() for found in _KEY_BEGINS.finditer(lines)]
        self._is_inside_key = bool(begins) and "-----END " not in lines[begins[-1] :]
        return lines
