"""What a search looks at. Free words are found in an event's values, whatever their case."""

import unicodedata

from app.domain.events.model import Event

# Between two values, so that no phrase is found across them. JSON does not have to escape it.
_SEPARATOR = "\x7f"


def fold(text: str) -> str:
    """The form in which words are compared. It is one line."""
    folded = text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())
    return folded.replace("\n", " ")


def words_of(event: Event) -> str:
    """Every value that a free word can be found in."""
    text = _SEPARATOR.join((*event.labels.values(), *event.annotations.values()))
    # Most of these come from a label or an annotation.
    for value in (
        event.summary,
        event.instance,
        event.host,
        event.name,
        event.severity,
        event.source,
        event.fingerprint,
    ):
        if value not in text:
            text = f"{text}{_SEPARATOR}{value}"
    return fold(text)
