"""The body of a request, kept once for all the events that it carried."""

import random
import time
import zlib
from collections.abc import Collection
from functools import cached_property
from typing import Any

import msgspec

from app.base.redaction import Redactor

LARGEST_KEPT = 256 * 1024

NOT_KEPT = b'"Not kept: the request was larger than 256 KiB."'
_TOO_DEEP = b'"Not kept: the request was nested too deeply."'


class RawBody:
    def __init__(self, document: Any, redactor: Redactor, secret_fields: Collection[str]) -> None:
        # Ids grow with time, which keeps the index compact and lets retention delete in order.
        self.id = f"{time.time_ns():016x}{random.randbytes(8).hex()}"
        self._document, self._redactor, self._secret_fields = document, redactor, secret_fields

    @cached_property
    def packed(self) -> bytes:
        """Made on first use, because a request with only repeats is not stored."""
        # Small tables: setting up the default ones takes longer than compressing one alert.
        packer = zlib.compressobj(level=1, wbits=12, memLevel=4)
        return packer.compress(self._text()) + packer.flush()

    def _text(self) -> bytes:
        try:
            text = msgspec.json.encode(self._document)
            if len(text) > LARGEST_KEPT:
                return NOT_KEPT
            if self._secret_fields or self._redactor.suspects(text):
                redacted = self._redactor.document(self._document, self._secret_fields)
                return msgspec.json.encode(redacted)
        except RecursionError:
            return _TOO_DEEP
        return text


def unpack(packed: bytes) -> str:
    return zlib.decompress(packed).decode()
