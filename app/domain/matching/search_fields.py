"""An alert's labels, and the fields that have no column, as one text that SQL can split.

PostgreSQL stores a text without parsing it, which it cannot do with JSONB. With ~ for the mark:

    alertmanager~,db-1:9100~,5f3a~,team~=db~,env~=prod~,
"""

from app.domain.events.model import Event

# DEL is rare in labels, and neither JSON nor SQL has to escape it.
MARK = "\x7f"
ESCAPED_MARK = f"{MARK}!"
END = f"{MARK},"
_EQUALS = f"{MARK}="

# They come first, in this order.
OWN_FIELDS = ("kind", "instance", "fingerprint")


def searched_fields(event: Event) -> str:
    own, labels = (event.kind, event.instance, event.fingerprint), event.labels
    text = END.join((*own, *map(_EQUALS.join, labels.items()), ""))
    if text.count(MARK) == len(own) + 2 * len(labels):
        return text
    pairs = (_EQUALS.join(map(_escaped, pair)) for pair in labels.items())
    return END.join((*map(_escaped, own), *pairs, ""))


def text_before_value(label: str) -> str:
    return f"{END}{_escaped(label)}{_EQUALS}"


def text_of_label(label: str, value: str) -> str:
    return f"{text_before_value(label)}{_escaped(value)}{END}"


def labels_in(text: str | None) -> dict[str, str]:
    pairs = (one.split(_EQUALS) for one in (text or "").split(END)[len(OWN_FIELDS) : -1])
    return {_unescaped(name): _unescaped(value) for name, value in pairs}


def _escaped(text: str) -> str:
    return text.replace(MARK, ESCAPED_MARK)


def _unescaped(text: str) -> str:
    return text.replace(ESCAPED_MARK, MARK)
