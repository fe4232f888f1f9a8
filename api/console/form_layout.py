"""Chooses the control for each field, and holds those that contain others."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from marshmallow import missing

from api.console import form_controls as controls
from api.console import form_lists as lists
from api.console.form_controls import Control, Sheet
from api.console.form_words import entry_noun_for
from app.base.errors import Invalid
from app.config_files.shapes import (
    Shape,
    holds_secret_name,
    kinds_of,
    type_of,
    variant_for,
    variants_of,
)

MOST_ROWS = 1000

_FIRST = (
    "name",
    "kind",
    "description",
    "params",
    "when",
    "key",
    "every",
    "period",
    "cron",
    "timezone",
    "for",
    "from",
    "until",
)
_BY_FIELD: dict[str, type[Control]] = {
    "body": controls.Template,
    "cron": controls.Cron,
    "template": controls.Template,
    "timezone": controls.TimeZone,
}
_LISTS_BY_FIELD: dict[str, type[Control]] = {
    "argv": lists.Command,
    "equal": lists.Words,
    "group_by": lists.Words,
    "matchers": lists.Matchers,
}
# Lists of names in which the order matters, and a name may repeat.
_ORDERED = ("layers.people",)


class Group(Control):
    """An object. Its fields depend on the kind that is chosen, if it has kinds."""

    widget = "group"

    @property
    def children(self) -> list[Control]:
        variants = variants_of(self.shape)
        kind = self.sheet.texts.get(self._path_of("kind"))
        variant = variant_for(self.shape, kind) or variants[0]
        required = variant.get("required", ())
        properties = dict(variant["properties"])
        if kinds := [kind for one in variants for kind in kinds_of(one)]:
            properties["kind"] = {**properties["kind"], "enum": kinds}
        shared = set(properties).intersection(*(one["properties"] for one in variants))
        return [
            control_for(self.sheet, self._path_of(field), properties[field], field in required)
            for field in sorted(properties, key=lambda field: _rank(field, required, shared))
        ]

    @property
    def inputs(self) -> list[Control]:
        """Its children, with those of an inner object in that object's place."""
        return [
            one
            for child in self.children
            for one in (child.inputs if isinstance(child, Group) else [child])
        ]

    @property
    def folded(self) -> list[Control]:
        """The inputs that a row shows only on request."""
        return [one for one in self.inputs if one.shape.get("is_folded")]

    def walk(self) -> Iterator[Control]:
        for child in self.children:
            yield from child.walk()

    def locate(self, inner_path: str, problem: str) -> tuple[str, str]:
        field, _, rest = inner_path.partition(".")
        children = {child.field: child for child in self.children}
        if field in children:
            return children[field].locate(rest, problem)
        # A problem with a whole object goes to the field that it names.
        named = [word for word in re.findall(r"\w+", problem) if word in children and self.path]
        if named and not isinstance(children[named[0]], Group):
            return children[named[0]].path, problem
        return self.path, problem

    def _read(self) -> Any:
        values = {child.field: child.read() for child in self.children}
        return {field: one for field, one in values.items() if one is not missing} or missing

    def _write(self, value: Any) -> None:
        # The kind comes first, since it decides which controls there are.
        if isinstance(value.get("kind"), str):
            self.sheet.texts[self._path_of("kind")] = value["kind"]
        for child in self.children:
            if child.field in value:
                _write_into(child, value[child.field])

    def _path_of(self, field: str) -> str:
        return f"{self.path}.{field}" if self.path else field


class Rows(Control):
    """A list with a control for each entry. Its input `path.rows` holds their number."""

    widget = "rows"

    @property
    def noun(self) -> str:
        return entry_noun_for(self.path)

    @property
    def is_ordered(self) -> bool:
        return True

    @property
    def most(self) -> int:
        return int(self.shape.get("maxItems", MOST_ROWS))

    @property
    def count(self) -> int:
        if re.fullmatch("[0-9]{1,4}", self.part("rows")):
            return min(int(self.part("rows")), self.most)
        return 1 if self.is_required else 0

    @property
    def rows(self) -> list[Control]:
        return [self._row(f"{self.path}.{number}") for number in range(self.count)]

    def walk(self) -> Iterator[Control]:
        yield self
        for row in self.rows:
            yield from row.walk()

    def locate(self, inner_path: str, problem: str) -> tuple[str, str]:
        number, _, rest = inner_path.partition(".")
        if number.isdigit() and int(number) < self.count:
            return self.rows[int(number)].locate(rest, problem)
        return self.path, problem

    def edit(self, verb: str, number: int) -> None:
        order: list[int | None] = list(range(self.count))
        if verb == "add":
            order.append(None)
        elif verb == "remove" and number in order:
            order.remove(number)
        elif verb == "raise" and number in order[1:]:
            order.insert(number - 1, order.pop(number))
        self._arrange(order)

    def drop_blank_rows(self) -> None:
        rows = enumerate(self.rows)
        self._arrange([number for number, row in rows if not _is_blank(row)])

    def _read(self) -> Any:
        return [row.read() for row in self.rows] or missing

    def _write(self, value: Any) -> None:
        self.sheet.texts[f"{self.path}.rows"] = str(len(value))
        for row, entry in zip(self.rows, value, strict=True):
            row.write(entry)

    def _row(self, path: str) -> Control:
        shape = self.shape["items"]
        if self.choices or self.field in self.sheet.names:
            return controls.Select(self.sheet, path, shape, True, self.choices)
        if type_of(shape) == "string":
            return controls.Verbatim(self.sheet, path, shape)
        return control_for(self.sheet, path, shape, is_required=True)

    def _arrange(self, order: Sequence[int | None]) -> None:
        """Keep only the rows with these numbers, in this order. None stands for a new row."""
        texts, prefix = self.sheet.texts, f"{self.path}."
        places = {str(old): new for new, old in enumerate(order)}
        own = {path: texts.pop(path) for path in list(texts) if path.startswith(prefix)}
        for path, text in own.items():
            number, dot, rest = path.removeprefix(prefix).partition(".")
            if number in places:
                texts[f"{prefix}{places[number]}{dot}{rest}"] = text
        texts[f"{prefix}rows"] = str(len(order))


class Map(Rows):
    """An object with any keys, as rows of a key and a value."""

    @property
    def is_ordered(self) -> bool:
        return False

    def locate(self, inner_path: str, problem: str) -> tuple[str, str]:
        for number, row in enumerate(self.rows):
            key = row.part("key").strip()
            if inner_path and f"{inner_path}.".startswith(f"{key}."):
                rest = inner_path[len(key) + 1 :]
                side = rest if rest.partition(".")[0] in ("key", "value") else "value"
                return super().locate(f"{number}.{side}", problem)
        return self.path, problem

    def _read(self) -> Any:
        entries = {}
        for row in self.rows:
            entry = row.read()
            for side in ("key", "value"):
                if entry is missing or side not in entry:
                    raise Invalid(f"{row.path}.{side}", "This is needed.")
            if entry["key"] in entries:
                raise Invalid(f"{row.path}.key", "An earlier row has this too.")
            entries[entry["key"]] = entry["value"]
        return entries or missing

    def _write(self, value: Any) -> None:
        super()._write([{"key": key, "value": one} for key, one in value.items()])

    def _row(self, path: str) -> Control:
        sides = {"key": {"type": "string"}, "value": self.shape["additionalProperties"]}
        return Group(self.sheet, path, {"properties": sides, "required": list(sides)})


class Headers(Map):
    """Each row has a name, and either plain text or a secret."""

    def locate(self, inner_path: str, problem: str) -> tuple[str, str]:
        for number, row in enumerate(self.rows):
            if inner_path.startswith(name := f"{row.part('key').strip()}."):
                part = inner_path.removeprefix(name).rpartition(".")[2]
                return Rows.locate(self, f"{number}.{part}", problem)
        return self.path, problem

    def _read(self) -> Any:
        headers = {}
        for row in self.rows:
            secret = {} if (entry := row.read()) is missing else entry
            name, text = secret.pop("key", None), secret.pop("value", "")
            if name is None or name in headers:
                raise Invalid(f"{row.path}.key", "Give a name that no other row has.")
            if bool(text) == bool(secret):
                raise Invalid(f"{row.path}.value", "Give either a value or a secret.")
            # A space at the end of an input cannot be seen, so a word such as Bearer gets one.
            if secret.get("prefix", "")[-1:].isalnum():
                secret["prefix"] += " "
            headers[name] = text or secret
        return headers or missing

    def _write(self, value: Any) -> None:
        rows = [
            {"key": name, **({"value": one} if isinstance(one, str) else one)}
            for name, one in value.items()
        ]
        Rows._write(self, rows)

    def _row(self, path: str) -> Control:
        text, secret = variants_of(self.shape["additionalProperties"])
        parts = secret["properties"]
        properties = {
            "key": text,
            "value": text,
            "ref": {**parts["ref"], "title": "Or a secret"},
            "prefix": {**parts["prefix"], "description": "Goes before the secret, such as Bearer."},
            "username": parts["username"],
        }
        return Group(self.sheet, path, {"properties": properties, "required": ["key"]})


def control_for(sheet: Sheet, path: str, shape: Shape, is_required: bool) -> Control:
    general_path = re.sub(r"\.[0-9]+", "", path)
    shape = {**shape, **sheet.shapes.get(general_path, {})}
    field = path.rpartition(".")[2]
    entry = shape.get("items", shape)
    is_text = type_of(entry) == "string"
    names = sheet.names.get(field) if is_text and "pattern" in entry else None
    choices = [word for word in entry.get("enum", ()) if word] if names is None else names
    has_choices = names is not None or bool(choices)
    if type_of(shape) != "array":
        kind = controls.Select if has_choices else _kind_for_one(field, shape)
    elif general_path in _ORDERED or f"{path}.rows" in sheet.texts:
        kind = Rows
    else:
        kind = lists.Checkboxes if has_choices else _kind_for_list(field, shape)
    return kind(sheet, path, shape, is_required, choices)


def _kind_for_one(field: str, shape: Shape) -> type[Control]:
    variants = variants_of(shape)
    # An object that takes more fields than it lists would lose those in a group.
    if all("properties" in one and one.get("additionalProperties") is not True for one in variants):
        return Group
    match type_of(shape) if len(variants) == 1 else None:
        case "object" if isinstance(shape.get("additionalProperties"), dict):
            return Headers if field == "headers" else Map
        case "boolean":
            return controls.Checkbox
        case "integer" | "number":
            return controls.Number
        case "string":
            return _kind_for_text(field, shape)
    return controls.Yaml


def _kind_for_text(field: str, shape: Shape) -> type[Control]:
    example = shape.get("examples", [""])[0]
    if holds_secret_name(shape):
        return controls.Secret
    if example == "90s":
        return controls.Duration
    if re.fullmatch(r"[0-9-]{10}T[0-9:]{5}", example):
        return controls.LocalTime
    if ":[0-5][0-9]" in shape.get("pattern", ""):
        return controls.TimeOfDay
    if shape.get("description", "").startswith("A CEL condition"):
        return controls.Code
    return controls.Verbatim if field == "value" else _BY_FIELD.get(field, Control)


def _kind_for_list(field: str, shape: Shape) -> type[Control]:
    if kind := _LISTS_BY_FIELD.get(shape.get("like", field)):
        return kind
    by_type = {"string": lists.Lines, "integer": lists.Words, "number": lists.Words}
    return by_type.get(str(type_of(shape["items"])), Rows)


def _write_into(control: Control, value: Any) -> None:
    """A list whose entries do not fit on lines gets a row for each."""
    if value and isinstance(control, lists.Lines) and not control.can_show(value):
        control = Rows(control.sheet, control.path, control.shape)
    control.write(value)


def _is_blank(row: Control) -> bool:
    if isinstance(row, controls.Verbatim):
        return False
    try:
        return row.read() in (missing, {"value": ""})
    except Invalid:
        return False


def _rank(field: str, required: Sequence[str], shared: set[str]) -> tuple[int, bool, bool]:
    """What is particular to the chosen kind comes before what every kind has."""
    place = _FIRST.index(field) if field in _FIRST else len(_FIRST)
    return place, field not in required, field in shared
