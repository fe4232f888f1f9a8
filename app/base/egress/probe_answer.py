"""Takes the answer to a probe from libcurl as it arrives, and stops it as early as it can."""

import re
from http import HTTPStatus

from app.base.egress.messages import BodyReader, Head, Probing

_STOP = 0
_STATUS_LINE = re.compile(rb"HTTP/[0-9.]+\s+([0-9]{3})", re.IGNORECASE)


class ProbeAnswer:
    def __init__(self, probing: Probing) -> None:
        self.head = Head()
        self.has_whole_head = False
        self._reader_for = probing.reader_for
        self._reader: BodyReader | None = None

    def read_header(self, line: bytes) -> int:
        # Trailers, which follow the body, come here too.
        if self.has_whole_head:
            return len(line)
        if status_line := _STATUS_LINE.match(line):
            self.head = Head(int(status_line[1]))
        elif line.strip():
            self._note_header(line)
        elif (
            self.head.status >= HTTPStatus.OK or self.head.status == HTTPStatus.SWITCHING_PROTOCOLS
        ):
            self.has_whole_head = True
            self._reader = self._reader_for(self.head) if self._reader_for else None
            if self._reader is None:
                return _STOP
        return len(line)

    def read_body(self, chunk: bytes) -> int:
        return len(chunk) if self._reader and self._reader(chunk) else _STOP

    def _note_header(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        # Bytes that are not UTF-8 are kept, so that a redirect can send them back as they were.
        text = value.strip().decode(errors="surrogateescape")
        if name.lower() == b"location":
            self.head.location = self.head.location or text
        elif name.lower() == b"content-type":
            self.head.content_type = text
