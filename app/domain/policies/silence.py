"""Which events a silence covers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Annotated, Any

from app.base.fields import Choice, Text, doc
from app.domain.events.cleaning import LONGEST_LABEL
from app.domain.events.model import FIRING, Event
from app.domain.events.severity import RANK
from app.domain.matching.fields import compile_pattern, reader_of
from app.domain.matching.index import Clause, Index, Term
from app.domain.matching.names import ALERTMANAGER_FIELDS, CONTAINS
from app.domain.matching.words import fold, words_of
from app.domain.policies.matcher_notation import write_matchers

OPERATORS = ("=", "!=", "=~", "!~", CONTAINS)

# Fields that every firing event has, with all their values where those are few.
_KNOWN_VALUES = {"status": [FIRING], "severity": list(RANK)}
_NEVER_EMPTY = ("source", "kind", "name", "alertmanager.alertname")
_VARIED_TEXTS = ["a", "Z", "7", "web-01.example.com:9100", "Disk full (93 %), é"]

_compiled = lru_cache(maxsize=4096)(compile_pattern)


@dataclass(frozen=True, kw_only=True)
class Matcher:
    field: Annotated[
        str, Text(256, metadata=doc("An event field, labels.NAME, or text for a free word."))
    ]
    op: Annotated[str, Choice(OPERATORS)] = "="
    value: Annotated[str, Text(LONGEST_LABEL)]

    def matches(self, event: Event) -> bool:
        return self.accepts(self._read(event) or "")

    def matches_everything(self) -> bool:
        if self.field in _KNOWN_VALUES:
            return all(map(self.accepts, _KNOWN_VALUES[self.field]))
        is_never_empty = self.field in _NEVER_EMPTY
        if self.op == "=~":
            return all(map(self.accepts, _VARIED_TEXTS + ([] if is_never_empty else [""])))
        return is_never_empty and self.op != "=" and self.value == ""

    def requires_value(self) -> bool:
        """If it does not, a misspelt or missing label lets it match every alert."""
        return not self.accepts("") and not self.matches_everything()

    def clause(self) -> Clause:
        fields = [self.field]
        if stand_in := ALERTMANAGER_FIELDS.get(self.field):
            fields = [self.field.replace("alertmanager", "labels"), stand_in]
        if self.op == "=":
            return tuple(Term(field, self.value) for field in fields)
        if self.op == "=~":
            return tuple(Term(field, anchored(self.value), is_pattern=True) for field in fields)
        return ()

    def accepts(self, text: str) -> bool:
        if self.op == CONTAINS:
            return fold(self.value) in text
        if self.op in ("=", "!="):
            return (text == self.value) == (self.op == "=")
        return bool(self._pattern.search(text)) == (self.op == "=~")

    @cached_property
    def _read(self) -> Callable[[Event], str | None]:
        return words_of if self.op == CONTAINS else reader_of(self.field)

    @cached_property
    def _pattern(self) -> Any:
        return _compiled(anchored(self.value))

    def __str__(self) -> str:
        operator = " " if self.op == "=" else f" {self.op} "
        return f"{self.field}{operator}{self.value}"


@dataclass(frozen=True)
class Silence:
    id: int
    # The global silence has none.
    matchers: Sequence[Matcher]
    starts_at: datetime
    expires_at: datetime
    # It is an occurrence of a maintenance window.
    is_maintenance: bool = False

    def matches(self, event: Event) -> bool:
        return all(matcher.matches(event) for matcher in self.matchers)

    @cached_property
    def scope(self) -> str:
        return ", ".join(map(str, self.matchers)) or "everything"


class SilenceSet:
    def __init__(self, silences: Iterable[Silence]) -> None:
        self._silences = sorted(silences, key=lambda silence: silence.expires_at, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._silences)

    def active_for(self, event: Event, now: datetime) -> Silence | None:
        return in_force(self.matching(event), now)

    def matching(self, event: Event) -> list[Silence]:
        """Whether or not they are in force, with the one that ends last first."""
        if not self._silences:
            return []
        return [silence for silence in self._index.candidates(event) if silence.matches(event)]

    @cached_property
    def _index(self) -> Index[Silence]:
        return Index([(s, [matcher.clause() for matcher in s.matchers]) for s in self._silences])


def write_scope(matchers: Iterable[Matcher]) -> str:
    """As it would be typed."""
    return write_matchers(map(asdict, matchers))


def anchored(pattern: str) -> str:
    """As in Prometheus, a matcher's expression must match the whole value."""
    return f"^(?s:{pattern})$"


def in_force(silences: Iterable[Silence], now: datetime) -> Silence | None:
    for silence in silences:
        if silence.starts_at <= now < silence.expires_at:
            return silence
    return None


def silence_from(row: Any) -> Silence:
    matchers = [Matcher(**matcher) for matcher in row.matchers]
    return Silence(row.id, matchers, row.starts_at, row.expires_at, row.window is not None)


def is_global(matchers: Iterable[Matcher]) -> bool:
    return all(matcher.matches_everything() for matcher in matchers)


def needs_confirming(matchers: Iterable[Matcher]) -> bool:
    return not any(matcher.requires_value() for matcher in matchers)
