"""Alertmanager's matchers, which name only labels, and the same as Tocsin's matchers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import NamedTuple

import re2

from app.domain.events.alertmanager_labels import DISPLACED_LABELS
from app.domain.events.model import Event
from app.domain.matching.fields import reader_of
from app.domain.matching.names import ALERTMANAGER_FIELDS, CONTAINS
from app.domain.policies.silence import Matcher
from app.domain.policies.silence_request import MatcherSchema
from app.domain.sources.values import UNNAMED

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_ONE = re.compile(
    rf'\s*+({_QUOTED}|[^\s=!~,"{{}}]++)\s*+(=~|!~|!=|=)\s*+({_QUOTED}|[^,"]*+)\s*+(?:,\s*+|\Z)',
    re.DOTALL,
)
_ESCAPE = re.compile(r'\\([n"\\])')
_SENT_AS = {kept_as: name for name, kept_as in DISPLACED_LABELS.items()}


class LabelMatcher(NamedTuple):
    label: str
    op: str
    value: str


def read_label_matchers(text: str) -> Iterator[LabelMatcher]:
    """From `team="db"` or `{team=db, env=~"prod.*"}`. Raises ValueError for anything else."""
    inner = text.strip()
    if inner.startswith("{") and inner.endswith("}"):
        inner = inner[1:-1].strip()
    position = 0
    while position < len(inner):
        if not (found := _ONE.match(inner, position)):
            raise ValueError(f"{text} is not a matcher")
        position = found.end()
        yield LabelMatcher(_unquoted(found[1]), found[2], _unquoted(found[3].rstrip()))


def as_matcher(given: LabelMatcher) -> Matcher:
    """It matches the same alerts. Raises ValidationError if it cannot be used."""
    spec = {"field": _field_of(given.label), "op": given.op, "value": given.value}
    matcher: Matcher = MatcherSchema().load(spec)
    # The name is quicker to search. It differs only for an alert that came without one.
    if given.label == "alertname" and matcher.accepts("") == matcher.accepts(UNNAMED):
        return Matcher(**{**asdict(matcher), "field": "name"})
    return matcher


def as_label_matcher(matcher: Matcher) -> LabelMatcher:
    """The nearest one, since Tocsin can also match what is not a label."""
    if matcher.op == CONTAINS:
        return LabelMatcher(matcher.field, "=~", f"(?i).*{re2.escape(matcher.value)}.*")
    return LabelMatcher(label_of(matcher.field), matcher.op, matcher.value)


def label_of(field: str) -> str:
    group, _, name = field.partition(".")
    if group in ("labels", "alertmanager"):
        return _SENT_AS.get(name, name)
    return "alertname" if field == "name" else field


def label_reader_of(field: str) -> Callable[[Event], str | None]:
    """Reads the value of `label_of(field)`. An alert that came without a name has no alertname."""
    if field == "name":
        return lambda event: event.name if event.name != UNNAMED else event.labels.get("alertname")
    return reader_of(field)


def _field_of(label: str) -> str:
    if (field := f"alertmanager.{label}") in ALERTMANAGER_FIELDS:
        return field
    return f"labels.{DISPLACED_LABELS.get(label, label)}"


def _unquoted(text: str) -> str:
    inner = text[1:-1] if text.startswith('"') else text
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], inner)
