"""Alertmanager's label matchers, in each of their spellings, and the same in CEL."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

import re2

from app.domain.events.alertmanager_labels import DISPLACED_LABELS
from app.domain.policies.label_matchers import read_label_matchers
from tocsin.importing.blocks import Block

_OPPOSITE = {"=": "!=", "!=": "=", "=~": "!~", "!~": "=~"}
_CEL_FIELD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_CEL_KEYWORDS = {"in", "true", "false", "null"}


class Matcher(NamedTuple):
    label: str
    op: str
    value: str

    @property
    def opposite(self) -> "Matcher":
        return self._replace(op=_OPPOSITE[self.op])

    def accepts(self, text: str) -> bool:
        if self.op in ("=", "!="):
            return (text == self.value) == (self.op == "=")
        return bool(re2.fullmatch(self.value, text)) == (self.op == "=~")

    def as_cel(self) -> str:
        name = _kept_as(self.label)
        is_word = _CEL_FIELD.fullmatch(name) and name not in _CEL_KEYWORDS
        label = f"event.labels.{name}" if is_word else f"event.labels[{_text(name)}]"
        if self.op in ("=", "!="):
            return f"{label} {'==' if self.op == '=' else '!='} {_text(self.value)}"
        return f"{'' if self.op == '=~' else '!'}{label}.matches({_text(f'^(?:{self.value})$')})"

    def as_strict_cel(self) -> str:
        """For a condition in which a missing label is an error, and not an empty one."""
        absent = f"!({_text(_kept_as(self.label))} in event.labels)"
        return f"({absent} || {self.as_cel()})" if self.accepts("") else self.as_cel()

    def for_silence(self) -> dict[str, str]:
        return {"field": f"labels.{_kept_as(self.label)}", "op": self.op, "value": self.value}

    def __str__(self) -> str:
        return f"{self.label}{self.op}{quoted(self.value)}"


def quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def matchers_in(block: Block, prefix: str = "") -> list[Matcher]:
    """Raises ValueError for one that Alertmanager would refuse too."""
    found = [
        Matcher(label, op, value or "")
        for key, op in ((f"{prefix}match", "="), (f"{prefix}match_re", "=~"))
        for label, value in block.child(key).items()
    ]
    found += [
        Matcher(*one)
        for text in block.words(f"{prefix}matchers")
        for one in read_label_matchers(text)
    ]
    for matcher in found:
        try:
            matcher.accepts("")
        except re2.error:
            raise ValueError(f"{matcher.value} is not a regular expression") from None
    return found


def field_of(label: str) -> str:
    return "name" if label == "alertname" else f"labels.{_kept_as(label)}"


def all_of(conditions: Iterable[str]) -> str:
    return " && ".join(dict.fromkeys(conditions)) or "true"


def not_all_of(matchers: list[Matcher]) -> str:
    if len(matchers) == 1:
        return matchers[0].opposite.as_cel()
    return f"!({all_of(matcher.as_cel() for matcher in matchers)})"


def exclude_each_other(some: Iterable[Matcher], others: list[Matcher]) -> bool:
    """True only if no alert can meet both lists."""
    pairs = [(one, other) for one in some for other in others if one.label == other.label]
    return any(
        first == second.opposite or (first.op == "=" and not second.accepts(first.value))
        for pair in pairs
        for first, second in (pair, pair[::-1])
    )


def _kept_as(label: str) -> str:
    return DISPLACED_LABELS.get(label, label)


def _text(value: str) -> str:
    quoted = json.dumps(value, ensure_ascii=False)
    return quoted if "'" in value or '"' in value else f"'{quoted[1:-1]}'"
