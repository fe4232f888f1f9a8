"""Narrows many rules or silences down to the few that could match an event."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import re2

from app.domain.events.model import Event
from app.domain.matching.names import MAP_FIELDS

T = TypeVar("T")

# Most events share one value of these, so they rule little out.
_BROAD_FIELDS = {"source", "kind", "status", "severity"}


@dataclass(frozen=True)
class Term:
    """A field equals `text`, or contains a match of the RE2 pattern `text`."""

    field: str
    text: str
    is_pattern: bool = False

    @property
    def holds_when_missing(self) -> bool:
        is_optional = "." in self.field
        return is_optional and (
            bool(re2.search(self.text, "")) if self.is_pattern else not self.text
        )


# At least one of its terms holds whenever the item matches.
Clause = tuple[Term, ...]


class Index(Generic[T]):
    """Indexes each item by its rarest clause. An item without one is always a candidate."""

    def __init__(self, entries: Sequence[tuple[T, Sequence[Clause]]]) -> None:
        self._items = [item for item, _ in entries]
        self._always: list[int] = []
        shelves: defaultdict[str, _Shelf] = defaultdict(_Shelf)
        sharing = Counter(term for _, clauses in entries for clause in clauses for term in clause)
        for position, (_, clauses) in enumerate(entries):
            usable = [c for c in clauses if c and not any(term.holds_when_missing for term in c)]
            if not usable:
                self._always.append(position)
                continue
            for term in min(usable, key=lambda clause: _commonness(clause, sharing)):
                shelves[term.field].add(term, position)
        for shelf in shelves.values():
            shelf.seal()
        self._plain = [(field, shelf) for field, shelf in shelves.items() if "." not in field]
        self._maps = [
            (group, by_name) for group in MAP_FIELDS if (by_name := _within(group, shelves))
        ]

    def candidates(self, event: Event) -> list[T]:
        """Every item that may match, in the order given."""
        found = self._always.copy()
        for field, shelf in self._plain:
            found += shelf.find(getattr(event, field))
        for group, shelves in self._maps:
            values = getattr(event, group)
            for name in shelves.keys() & values.keys():
                found += shelves[name].find(values[name])
        return [self._items[position] for position in sorted(set(found))] if found else []


class _Shelf:
    """The items indexed by one field."""

    def __init__(self) -> None:
        self._by_value: dict[str, list[int]] = {}
        self._by_pattern: dict[str, list[int]] = {}
        self._pattern_set: Any = None
        self._by_pattern_number: list[list[int]] = []

    def add(self, term: Term, position: int) -> None:
        table = self._by_pattern if term.is_pattern else self._by_value
        table.setdefault(term.text, []).append(position)

    def seal(self) -> None:
        if not self._by_pattern:
            return
        # RE2 reports running out of memory as "no match". The empty pattern always matches,
        # which tells the two apart.
        self._by_pattern.setdefault("", [])
        self._by_pattern_number = list(self._by_pattern.values())
        options = re2.Options()
        options.max_mem = 64 << 20
        options.log_errors = False
        patterns = re2.Set.SearchSet(options)
        try:
            for pattern in self._by_pattern:
                patterns.Add(pattern)
            patterns.Compile()
        except re2.error:
            return
        self._pattern_set = patterns

    def find(self, value: str) -> Sequence[int]:
        found = self._by_value.get(value, ())
        if not self._by_pattern:
            return found
        lists = self._by_pattern_number
        numbers = self._pattern_set.Match(value) if self._pattern_set else None
        found = list(found)
        for number in numbers or range(len(lists)):
            found += lists[number]
        return found


def _within(group: str, shelves: dict[str, _Shelf]) -> dict[str, _Shelf]:
    prefix = group + "."
    return {f.removeprefix(prefix): shelf for f, shelf in shelves.items() if f.startswith(prefix)}


def _commonness(clause: Clause, sharing: Counter[Term]) -> tuple[bool, int, bool]:
    return (
        any(term.field in _BROAD_FIELDS for term in clause),
        max(sharing[term] for term in clause),
        any(term.is_pattern for term in clause),
    )
