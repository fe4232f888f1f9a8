"""Finds events by matchers. Events have no index for this, so their bodies are read."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import msgspec
from sqlalchemy import ColumnElement, Text, cast, func, or_, select

from app.domain.events.model import decode_event
from app.domain.matching.names import CONTAINS
from app.domain.matching.words import fold
from app.domain.policies.silence import Matcher
from app.store.alert_search import contains
from app.store.db import AnySelect, Transaction

READ_AT_ONCE = 500
# One page searches this many ids at a time, and begins no further step after this long.
IDS_IN_A_STEP = 4000
SECONDS_FOR_A_PAGE = 0.05


@dataclass(frozen=True)
class Found:
    ids: list[int]
    # If time ran out: the events with a lower id were not searched.
    stopped_at: int | None = None


def find_some(tx: Transaction, query: AnySelect, matchers: Sequence[Matcher], wanted: int) -> Found:
    """Among the events that `query` selects, newest first."""
    deadline = time.monotonic() + SECONDS_FOR_A_PAGE
    ids: list[int] = []
    for floor, matching in _steps(tx, query, matchers):
        if floor is not None and time.monotonic() > deadline:
            return Found(ids, stopped_at=floor)
        ids += islice(matching, wanted - len(ids))
        if len(ids) == wanted:
            break
    return Found(ids)


def count_all(tx: Transaction, query: AnySelect, matchers: Sequence[Matcher]) -> int:
    return sum(1 for _, matching in _steps(tx, query, matchers) for _ in matching)


def _steps(
    tx: Transaction, query: AnySelect, matchers: Sequence[Matcher]
) -> Iterator[tuple[int | None, Iterator[int]]]:
    """For each step, the lowest id that the steps before it covered, and what it finds."""
    columns = query.selected_columns
    sources = [one.value for one in matchers if (one.field, one.op) == ("source", "=")]
    rest = query = query.where(*(columns.source == source for source in sources))
    floor = None
    while newest := tx.execute(rest.with_only_columns(func.max(columns.id))).scalar():
        next_floor = newest - IDS_IN_A_STEP + 1
        yield floor, _matching(tx, query.where(columns.id >= next_floor), matchers, newest)
        floor, rest = next_floor, query.where(columns.id < next_floor)


def _matching(
    tx: Transaction, query: AnySelect, matchers: Sequence[Matcher], newest: int
) -> Iterator[int]:
    columns = query.selected_columns
    bodies = query.with_only_columns(columns.id, cast(columns.body, Text).label("body"))
    while True:
        # With an offset, a duplicate's body is fetched once, and not once for each prefilter.
        each = bodies.where(columns.id <= newest).order_by(columns.id.desc()).offset(0).subquery()
        prefilters = [one for matcher in matchers for one in _prefilters(matcher, each.c.body)]
        candidates = select(each).where(*prefilters).order_by(each.c.id.desc())
        rows = tx.execute(candidates.limit(READ_AT_ONCE)).all()
        for event_id, text in rows:
            event = decode_event(text)
            if all(matcher.matches(event) for matcher in matchers):
                yield event_id
        if len(rows) < READ_AT_ONCE:
            return
        newest = rows[-1].id - 1


def _prefilters(matcher: Matcher, body: ColumnElement[str]) -> Iterator[ColumnElement[bool]]:
    """Lets the database skip most of the events that cannot match."""
    if matcher.op == "=" and matcher.value:
        yield contains(body, f'"{_as_in_json(matcher.value)}"')
    elif matcher.op == CONTAINS:
        # A space may stand for a line break, which JSON writes differently.
        word = max(fold(matcher.value).split(" "), key=len)
        # The database may know the case of ASCII letters only.
        is_not_ascii = func.octet_length(body) > func.length(body)
        has_word = contains(func.lower(body.collate("C")), _as_in_json(word))
        yield or_(has_word, is_not_ascii) if word.isascii() else is_not_ascii


def _as_in_json(text: str) -> str:
    return msgspec.json.encode(text).decode()[1:-1]
