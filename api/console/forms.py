"""A form for any kind of configuration, made from the published schema.

Inputs are named by their dotted path. One that is left empty keeps its default.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marshmallow import ValidationError
from werkzeug.datastructures import MultiDict

from app.base.errors import Invalid
from app.base.fields import JsonObject
from app.config_files.reading import BadYaml, read_typed
from app.config_files.shapes import (
    Shape,
    choices_for,
    holds_secret_name,
    holds_structure,
    holds_words,
    shape_of_items,
    type_of,
    variant_for,
    variants_of,
)
from app.config_files.writing import to_yaml_value
from app.domain.policies.matcher_notation import read_matcher, write_matcher
from app.domain.rules.model import ONLY_FOR_JOBS

Texts = Mapping[str, str]

_FLATTENED = ("action", "retry", "git")
_CODE = ("when", "while_firing", "inhibit", "template")
_FIRST = ("name", "kind", "description", "when")
_LABELS = {
    "argv": "command",
    "cwd": "working folder",
    "tls": "TLS",
    "secret_ref": "secret",
    "previous_secret_ref": "previous secret",
}
_SELDOM_USED = (
    "retry group_wait group_interval previous_secret_ref signature template thread_id priority stop"
    " approval_ttl verify_within targets env secret_env action.grace action.timeout mapping"
    " require_signature token_ref watchdog watchdog_timeout ignore_labels signature_header"
    " timestamp_header allowed_fields labels global confirm"
)
_EXAMPLES = {
    "when": "event.labels.team == 'db' && event.severity != 'info'",
    "while_firing": "event.name == 'NodeDown'",
    "inhibit": "event.name != 'NodeDown'",
    "matchers": "host=web-01",
    "steps": "- after: 10m\n  channels: [phone]",
    "cron": "30 2 * * 1-5",
    "argv": "systemctl\nrestart\nnginx",
}


@dataclass(frozen=True)
class Input:
    path: str
    shape: Shape
    is_required: bool
    choices: Sequence[str] = ()

    @property
    def field(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def label(self) -> str:
        words = self.path if self.field == "kind" else self.path.removeprefix("action.")
        words = _LABELS.get(words) or words.replace("_ref", " secret")
        words = words.replace("_", " ").replace(".", " ").replace("url", "URL")
        return words[0].upper() + words[1:]

    @property
    def widget(self) -> str:
        if type_of(self.shape) == "boolean":
            return "checkbox"
        if self.choices:
            return "checkboxes" if holds_words(self.shape) else "select"
        if holds_words(self.shape) or self.field == "matchers":
            return "lines"
        return "yaml" if holds_structure(self.shape) else "code" if self.field in _CODE else "text"

    @property
    def hint(self) -> str:
        """What an empty input means, or else an example."""
        if holds_secret_name(self.shape):
            return "TOCSIN_SECRET_…"
        return str(self.shape.get("default") or _EXAMPLES.get(self.field, ""))

    @property
    def is_seldom_used(self) -> bool:
        names = {self.path, *self.path.split(".")}
        return not self.is_required and not names.isdisjoint(_SELDOM_USED.split())

    def text_of(self, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return json.dumps(value)
        if self.field == "matchers":
            return "\n".join(map(write_matcher, value))
        if isinstance(value, list) and holds_words(self.shape):
            return (
                "\n".join(value) if _fit_on_lines(value) else json.dumps(value, ensure_ascii=False)
            )
        return to_yaml_value(value) if isinstance(value, dict | list) else str(value)

    def value_of(self, text: str) -> Any:
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        if self.field == "matchers":
            return [read_matcher(line) for line in lines]
        if holds_words(self.shape):
            return read_typed(lines, self.shape)
        return read_typed(text if self.field == "template" else text.strip(), self.shape)


class Form:
    def __init__(self, section: str, texts: Texts, names: Mapping[str, Sequence[str]]) -> None:
        """`names` has, by field, the names that it can be given."""
        self.texts = texts
        self._names = names
        self.inputs = list(self._inputs(shape_of_items(section), ""))
        if section == "rules" and texts.get("action.kind", "notify") == "notify":
            self.inputs = [one for one in self.inputs if one.path not in ONLY_FOR_JOBS]

    def spec(self) -> JsonObject:
        spec: dict[str, Any] = {}
        for one in self.inputs:
            if not (text := self.text(one)).strip():
                continue
            try:
                value = one.value_of(text)
            except (BadYaml, Invalid) as error:
                raise ValidationError({one.path: [getattr(error, "problem", str(error))]}) from None
            parent, _, field = one.path.rpartition(".")
            (spec.setdefault(parent, {}) if parent else spec)[field] = value
        return spec

    def text(self, one: Input) -> str:
        return self.texts.get(one.path) or (one.choices[0] if one.field == "kind" else "")

    def has_text_in(self, inputs: Sequence[Input]) -> bool:
        return any(self.text(one) not in ("", "false") for one in inputs)

    def _inputs(self, shape: Shape, prefix: str, *, may_be_empty: bool = False) -> Iterator[Input]:
        variant = variant_for(shape, self.texts.get(f"{prefix}kind")) or variants_of(shape)[0]
        required = () if may_be_empty else variant.get("required", ())
        properties = variant["properties"]
        shared = set(properties).intersection(*(one["properties"] for one in variants_of(shape)))
        for field in sorted(properties, key=lambda field: _rank(field, required, shared)):
            path, inner = prefix + field, properties[field]
            if field in _FLATTENED:
                yield from self._inputs(inner, f"{path}.", may_be_empty=field not in required)
                continue
            choices = self._names.get(field, choices_for(field, inner, variants_of(shape)))
            yield Input(path, inner, field in required, choices)


def texts_of_spec(section: str, spec: dict[str, Any]) -> dict[str, str]:
    values = dict(spec)
    for parent in _FLATTENED:
        values |= {f"{parent}.{field}": one for field, one in (spec.get(parent) or {}).items()}
    kinds = {path: value for path, value in values.items() if path.endswith("kind")}
    inputs = Form(section, kinds, {}).inputs
    return {one.path: one.text_of(values[one.path]) for one in inputs if one.path in values}


def texts_of_post(posted: MultiDict[str, str]) -> dict[str, str]:
    """A checkbox follows a hidden "false". Other repeated names are lists."""
    texts = {}
    for name, values in posted.lists():
        joined = "true" if values == ["false", "true"] else "\n".join(values)
        texts[name] = joined.replace("\r\n", "\n")
    return texts


def _fit_on_lines(words: list[str]) -> bool:
    is_plain = all(word and word.isprintable() and word == word.strip() for word in words)
    return is_plain and bool(words) and words != ["null"] and not words[0].startswith("[")


def _rank(field: str, required: Sequence[str], shared: set[str]) -> tuple[int, bool, bool]:
    """What is particular to the chosen kind comes before what every kind has."""
    place = _FIRST.index(field) if field in _FIRST else len(_FIRST)
    return place, field not in required, field in shared
