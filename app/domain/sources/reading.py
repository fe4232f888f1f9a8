"""From the JSON of a post to its events."""

from codecs import BOM_UTF8
from contextlib import suppress
from datetime import datetime
from typing import Any

from app.base.errors import Unreadable
from app.domain.events.model import Event, dedup_key
from app.domain.sources.body import TOO_DEEP
from app.domain.sources.content import is_utf8
from app.domain.sources.model import Source, Unusable

CHARSET_ANNOTATION = "tocsin_charset"

_BROKEN = "\ufffd"
_BROKEN_NOTE = (
    f"The body has bytes that its charset does not have. They show as {_BROKEN}."
    " Send UTF-8, or give the right charset in Content-Type."
)


def read_entries(
    source: Source, content: bytes, now: datetime
) -> tuple[Any, list[Event | Unusable]]:
    """The parsed body, and what each of its entries is. Refuses one with only unusable entries."""
    try:
        document = source.read(content)
        entries = source.events(document, now)
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    if entries and isinstance(entries[0], Unusable) and not events_among(entries):
        raise Unreadable(entries[0].reason)
    if not content.isascii() and not is_utf8(content):
        _keep_apart(source, content, events_among(entries), now)
    return document, entries


def events_among(entries: list[Event | Unusable]) -> list[Event]:
    return [entry for entry in entries if isinstance(entry, Event)]


def _keep_apart(source: Source, content: bytes, events: list[Event], now: datetime) -> None:
    """Two alerts may differ only in their broken bytes. The second is not a duplicate."""
    # Latin-1 is no guess at the charset. It only gives each byte a character of its own.
    exact = content.removeprefix(BOM_UTF8).decode("latin-1").encode()
    twins: list[Event] = []
    with suppress(Unreadable):
        twins = events_among(source.events(source.read(exact), now))
    for event, twin in zip(events, twins if len(twins) == len(events) else events, strict=True):
        identity = (event.name, event.host, event.fingerprint, *event.labels.values())
        has_broken_identity = any(_BROKEN in text for text in identity)
        if has_broken_identity or _BROKEN in "".join((event.summary, *event.annotations.values())):
            event.annotations[CHARSET_ANNOTATION] = _BROKEN_NOTE
        is_key_broken = _BROKEN in (event.fingerprint or event.name + event.host)
        # A fingerprint may be a hash of the broken text.
        if is_key_broken or (has_broken_identity and event.fingerprint != twin.fingerprint):
            event.fingerprint = dedup_key(twin)
