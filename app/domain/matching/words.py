"""What a search looks at. Free words are found in an event's values, whatever their case."""

import unicodedata

from app.domain.events.model import Event

# Between two values, so that no phrase is found across them.
_SEPARATOR = "\x1f"


def fold(text: str) -> str:
    """The form in which words are compared. It is one line."""
    folded = text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())
    return folded.replace("\n", " ")


def words_of(event: Event) -> str:
    """Every value that a free word can be found in, each once."""
    values = dict.fromkeys(
        (
            event.name,
            event.source,
            event.severity,
            event.host,
            event.instance,
            event.fingerprint,
            event.summary,
            *event.labels.values(),
            *event.annotations.values(),
        )
    )
    return fold(_SEPARATOR.join(values))


def searched_fields(event: Event) -> dict[str, object]:
    """What alerts are often matched or grouped by, besides what has a column of its own."""
    return {
        "kind": event.kind,
        "instance": event.instance,
        "fingerprint": event.fingerprint,
        "labels": event.labels,
    }
