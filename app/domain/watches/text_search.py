"""Looks for a text in a body as it arrives, and keeps almost none of the body."""

import codecs
import re

from app.base.charsets import codec_for

# Counted after unpacking.
MOST_BYTES_READ = 1024 * 1024
# HTML and XML must declare their charset within this many bytes.
_HEAD_BYTES = 1024

_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
_IN_PAGE = re.compile(
    rb"""<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE
)


class TextSearch:
    def __init__(self, text: str, content_type: str) -> None:
        self.is_found = False
        self.is_at_limit = False
        self._text = text
        declared = _IN_HEADER.search(content_type)
        self._charset = declared[1] if declared else None
        self._size = 0
        self._head = b""
        # The end of what was searched, since the text may go on in the next chunk.
        self._tail = ""
        self._decoder = self._new_decoder()

    def read(self, chunk: bytes) -> bool:
        """Returns whether it needs more."""
        chunk = chunk[: MOST_BYTES_READ - self._size]
        self._size += len(chunk)
        if len(self._head) < _HEAD_BYTES:
            # The new bytes may declare the charset, so start again.
            chunk = self._head + chunk
            self._head, self._tail = chunk[:_HEAD_BYTES], ""
            self._decoder = self._new_decoder()
        try:
            seen = self._tail + self._decoder.decode(chunk)
        except UnicodeError:
            # The ISO-2022 decoders give up on a long broken sequence.
            seen, self._decoder = "", self._new_decoder()
        self._tail = seen[-len(self._text) :]
        self.is_found = self.is_found or self._text in seen
        self.is_at_limit = self._size == MOST_BYTES_READ
        return not (self.is_found or self.is_at_limit)

    def _new_decoder(self) -> codecs.IncrementalDecoder:
        in_page = _IN_PAGE.search(self._head)
        charset = self._charset or (in_page[1].decode() if in_page else None)
        return codecs.getincrementaldecoder(codec_for(charset, self._head))("replace")
