"""Finds events by matchers. Events have no index for this, so their bodies are read."""

from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import ColumnElement, Text, cast, func, or_

from app.domain.events.model import decode_event
from app.domain.matching.names import CONTAINS
from app.domain.matching.words import fold
from app.domain.policies.silence import Matcher
from app.store.db import AnySelect, Transaction

READ_AT_ONCE = 500


def matching_ids(tx: Transaction, query: AnySelect, matchers: Sequence[Matcher]) -> Iterator[int]:
    """Among the events that `query` selects, newest first."""
    columns = query.selected_columns
    body = cast(columns.body, Text)
    prefilters = [one for matcher in matchers for one in _prefilters(matcher, body, columns.source)]
    candidates = query.with_only_columns(columns.id, body).where(*prefilters)
    remaining = page = candidates.order_by(columns.id.desc()).limit(READ_AT_ONCE)
    while True:
        rows = tx.execute(remaining).all()
        for event_id, text in rows:
            event = decode_event(text)
            if all(matcher.matches(event) for matcher in matchers):
                yield event_id
        if len(rows) < READ_AT_ONCE:
            return
        remaining = page.where(columns.id < rows[-1].id)


def _prefilters(
    matcher: Matcher, body: ColumnElement[str], source: ColumnElement[str]
) -> Iterator[ColumnElement[bool]]:
    """Lets the database skip most of the events that cannot match."""
    if matcher.op == "=" and matcher.field == "source":
        yield source == matcher.value
    elif matcher.op == "=" and matcher.value:
        yield func.strpos(body, _as_in_json(matcher.value)) > 0
    elif matcher.op == CONTAINS:
        # A space may stand for a line break, which JSON writes differently.
        word = max(fold(matcher.value).split(" "), key=len)
        # The database may know the case of ASCII letters only.
        is_not_ascii = func.octet_length(body) > func.length(body)
        has_word = func.strpos(func.lower(body.collate("C")), _as_in_json(word)) > 0
        yield or_(has_word, is_not_ascii) if word.isascii() else is_not_ascii


def _as_in_json(text: str) -> str:
    return msgspec.json.encode(text).decode()[1:-1]
