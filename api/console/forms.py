"""A form for any kind of configuration, made from the published schema.

Inputs are named by their dotted path. One that is left empty keeps its default.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from marshmallow import ValidationError, missing
from werkzeug.datastructures import MultiDict
from xxhash import xxh3_64_hexdigest

from api.console import slack_form
from api.console.form_controls import Control, Secret, Sheet
from api.console.form_layout import Group, Rows
from api.console.form_sections import (
    is_offered,
    is_seldom_used,
    proposed_grouping,
    shape_of_form,
    shapes_for,
)
from api.console.form_words import in_console_words
from app.base.errors import Conflict, Invalid, each_error
from app.base.fields import JsonObject

Texts = Mapping[str, str]


class Form:
    """Two hidden inputs describe the item as it was when its page was opened.

    `version` is the item's version, and `shown` has a digest of each input's value.
    """

    def __init__(self, section: str, texts: Texts, names: Mapping[str, Sequence[str]]) -> None:
        """`names` has, by field, the names that it can be given."""
        self.section = section
        self.texts = dict(texts)
        self.sheet = Sheet(self.texts, names)
        self._root = Group(self.sheet, "", shape_of_form(section))
        self._lay_out()
        for secret in self.secrets:
            secret.take_pasted()

    @property
    def is_new(self) -> bool:
        return not self.texts.get("version")

    @property
    def secrets(self) -> list[Secret]:
        return [one for one in self.controls() if isinstance(one, Secret)]

    @property
    def folded(self) -> list[Control]:
        return [one for one in self.inputs if is_seldom_used(self.section, self.texts, one)]

    @property
    def for_slack_app(self) -> list[Control]:
        paths = slack_form.APP_FIELDS if slack_form.is_slack_form(self.section, self.texts) else ()
        return [one for one in self.inputs if one.path in paths]

    @property
    def lacks_slack_address(self) -> bool:
        webhook = [one for one in self.inputs if one.path == slack_form.WEBHOOK_FIELD]
        app = self.for_slack_app
        return bool(app) and not any(map(_has_value, [*webhook, *app]))

    @property
    def proposed_grouping(self) -> str | None:
        return proposed_grouping(self.texts) if self.section == "channels" else None

    def controls(self) -> Iterator[Control]:
        for one in self.inputs:
            yield from one.walk()

    def show(self, stored: JsonObject, version: str) -> None:
        """Fill an empty form with an item."""
        self.texts |= _kinds_in(stored)
        self._lay_out()
        self._root.write(stored)
        self._lay_out()
        self.texts |= {"version": version, "shown": " ".join(map(_digest_of, self.inputs))}

    def spec(self, stored: JsonObject | None = None) -> JsonObject:
        """An input that no one touched keeps its value in `stored` exactly."""
        self._drop_blank_rows()
        spec: JsonObject = {}
        errors = {}
        for one in self.inputs:
            *parents, field = one.path.split(".")
            try:
                is_kept = stored is not None and not self.is_edited(one)
                value = _value_at(stored, one.path) if is_kept else one.read()
            except Invalid as error:
                path = error.field if error.field.startswith(one.path) else one.path
                errors[path] = [error.problem]
                continue
            if value is not missing:
                reduce(lambda outer, name: outer.setdefault(name, {}), parents, spec)[field] = value
        if errors:
            raise ValidationError(errors)
        return spec

    def is_edited(self, one: Control) -> bool:
        try:
            return _digest_of(one) not in self.texts.get("shown", "").split()
        except Invalid:
            return True

    def take_edits_from(self, other: "Form") -> None:
        for one in filter(other.is_edited, other.inputs):
            for path in _paths_of(one, self.texts):
                del self.texts[path]
            self.texts |= {path: other.texts[path] for path in _paths_of(one, other.texts)}
        self._lay_out()

    def edit_rows(self, path: str, verb: str, number: int) -> None:
        for one in self.controls():
            if one.path == path and isinstance(one, Rows):
                one.edit(verb, number)
                return

    def in_words(self, text: str) -> str:
        return in_console_words(text, {one.field: one.label for one in self.inputs})

    def all_in_words(self, texts: Sequence[str]) -> list[str]:
        return [self.in_words(text) for text in texts]

    def needs_unfolding(self, folded: Sequence[Control], problems: Texts) -> bool:
        return any(_paths_of(one, problems) or _has_value(one) for one in folded)

    def locate(self, path: str, problem: str) -> tuple[str, str]:
        """The path of the control that shows a problem with that field, and the text to show."""
        return self._root.locate(path, problem)

    def _lay_out(self) -> None:
        self.sheet.shapes = shapes_for(self.section, self.texts)
        self.inputs = [
            one for one in self._root.inputs if is_offered(self.section, self.texts, one)
        ]
        if slack_form.is_slack_form(self.section, self.texts):
            self.inputs = slack_form.webhook_first(self.inputs)

    def _drop_blank_rows(self) -> None:
        # Inner lists first: a row that holds only blank rows is blank itself.
        for one in reversed(list(self.controls())):
            if isinstance(one, Rows):
                one.drop_blank_rows()


def texts_of_post(posted: MultiDict[str, str]) -> dict[str, str]:
    """A checkbox follows a hidden "false". Other repeated names are lists."""
    texts = {}
    for name, values in posted.lists():
        joined = "true" if values == ["false", "true"] else "\n".join(values)
        texts[name] = joined.replace("\r\n", "\n")
    return texts


def problems_in(error: ValidationError | Invalid | Conflict, form: Form) -> dict[str, str]:
    """By the path of the control that each belongs to, or under "" if it has none."""
    if isinstance(error, Conflict):
        return {"": form.in_words(str(error))}
    errors = {error.field: error.problem} if isinstance(error, Invalid) else error.messages
    shown = {one.path for one in form.controls()}
    problems: dict[str, str] = {}
    for parts, text in each_error(errors):
        path = ".".join(parts)
        owner, sentence = (path, text) if path in shown else form.locate(path, text)
        while owner and owner not in shown:
            owner = owner.rpartition(".")[0]
        problems[owner] = f"{problems.get(owner, '')} {form.in_words(sentence)}".strip()
    if form.lacks_slack_address:
        problems.pop(slack_form.TOKEN_FIELD, None)
        problems[slack_form.WEBHOOK_FIELD] = slack_form.NEEDS_WEBHOOK
    return problems


def _kinds_in(spec: JsonObject) -> dict[str, str]:
    kinds = {path: _value_at(spec, path) for path in ("kind", "action.kind")}
    return {path: kind for path, kind in kinds.items() if kind is not missing}


def _value_at(spec: Any, path: str) -> Any:
    for name in path.split("."):
        spec = spec.get(name, missing) if isinstance(spec, dict) else missing
    return spec


def _paths_of(one: Control, by_path: Texts) -> list[str]:
    return [path for path in by_path if f"{path}.".startswith(f"{one.path}.")]


def _digest_of(one: Control) -> str:
    return xxh3_64_hexdigest(json.dumps([one.path, one.read()], default=repr).encode())


def _has_value(one: Control) -> bool:
    try:
        return one.read() is not missing
    except Invalid:
        return True
