"""Makes an event safe to store: no secrets, and a bounded size."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from app.base.redaction import Redactor
from app.domain.events.model import Event, encode_event

# In characters.
LONGEST_NAME = 512
LONGEST_LABEL = 2048
LONGEST_ANNOTATION = 8192
LARGEST_MAP = 65536
MOST_ENTRIES = 500

CUT_MARK = "… [cut]"
CUT_ANNOTATION = "tocsin_dropped"

_NAMES = ("kind", "name", "host", "instance", "fingerprint")
_TEXTS = (*_NAMES, "summary", "url", "labels", "annotations")


def clean(events: Sequence[Event], redactor: Redactor) -> Iterator[tuple[Event, bytes]]:
    """Each event as it will be decided and stored, with its JSON."""
    bodies = [encode_event(event) for event in events]
    # Most requests have no secret, and one search of them all is cheaper than one for each event.
    is_any_suspect = redactor.suspects(b"".join(bodies))
    for event, body in zip(events, bodies, strict=True):
        # Redact first: a secret that is cut in half is no longer recognised.
        cleaned = (
            _redacted(event, redactor) if is_any_suspect and redactor.suspects(body) else event
        )
        if cleaned is event and not _may_be_too_long(event, body):
            yield event, body
        else:
            cleaned = _within_limits(cleaned)
            yield cleaned, encode_event(cleaned)


def minimal(event: Event) -> Event:
    """The basics of an event that could not be stored or decided in full."""
    return Event(
        source=event.source,
        kind="damaged",
        name=_plain(event.name),
        status=event.status,
        severity=event.severity,
        host=_plain(event.host),
        summary="Tocsin could process only part of this event. See Tocsin's log for the cause.",
    )


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - len(CUT_MARK)] + CUT_MARK


def _redacted(event: Event, redactor: Redactor) -> Event:
    redacted = replace(event, **{f: redactor.document(getattr(event, f)) for f in _TEXTS})
    if event.log is not None:
        redacted.log = replace(event.log, fields=redactor.document(event.log.fields))
    return redacted


def _may_be_too_long(event: Event, body: bytes) -> bool:
    names = len(event.kind + event.name + event.host + event.instance + event.fingerprint)
    return len(body) > LONGEST_LABEL or names > LONGEST_NAME


def _within_limits(event: Event) -> Event:
    labels = _fitted(event.labels, LONGEST_LABEL)
    annotations = _fitted(event.annotations, LONGEST_ANNOTATION)
    dropped = len(event.labels) + len(event.annotations) - len(labels) - len(annotations)
    if dropped:
        annotations[CUT_ANNOTATION] = f"{dropped} labels or annotations did not fit"
    return replace(
        event,
        **{field: cut(getattr(event, field), LONGEST_NAME) for field in _NAMES},
        summary=cut(event.summary, LONGEST_ANNOTATION),
        url=cut(event.url, LONGEST_ANNOTATION),
        labels=labels,
        annotations=annotations,
    )


def _fitted(entries: dict[str, str], longest: int) -> dict[str, str]:
    pairs = [(cut(name, LONGEST_LABEL), cut(text, longest)) for name, text in entries.items()]
    # Routing uses short labels and Tocsin's own peer_ labels, so those are dropped last.
    pairs.sort(key=lambda pair: (not pair[0].startswith("peer_"), len(pair[0]) + len(pair[1])))
    kept: dict[str, str] = {}
    room = LARGEST_MAP
    for name, text in pairs[:MOST_ENTRIES]:
        room -= len(name) + len(text)
        if room < 0:
            break
        kept[name] = text
    return dict(sorted(kept.items()))


def _plain(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text[:200])
