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


class RawBody:
    def __init__(self, document: Any, redactor: Redactor, secret_fields: Collection[str]) -> None:
        # Ids grow with time, which keeps the index compact and lets retention delete in order.
        self.id = f"{time.time_ns():016x}{random.randbytes(8).hex()}"
        self._text = msgspec.json.encode(document)
        if len(self._text) > LARGEST_KEPT:
            self._text = NOT_KEPT
        elif secret_fields or redactor.suspects(self._text):
            self._text = msgspec.json.encode(redactor.document(document, secret_fields))

    @cached_property
    def packed(self) -> bytes:
        """Compressed on first use, because a request with only duplicates is not stored."""
        # Small tables: setting up the default ones takes longer than compressing one alert.
        packer = zlib.compressobj(level=1, wbits=12, memLevel=4)
        return packer.compress(self._text) + packer.flush()


def unpack(packed: bytes) -> str:
    return zlib.decompress(packed).decode()
