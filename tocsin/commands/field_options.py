"""An option for each field of a kind of configuration, made from the published schema."""

from collections.abc import Sequence
from typing import Any

import click

from app.config_files.reading import BadYaml, read_typed
from app.config_files.shapes import (
    Shape,
    choices_for,
    holds_structure,
    holds_words,
    kinds_of,
    shape_of_items,
    type_of,
    variants_of,
)
from tocsin.remote.terminal import Item


class FieldOptions:
    def __init__(self, section: str) -> None:
        self.variants = variants_of(shape_of_items(section))
        self._shapes = {
            field: shape for one in self.variants for field, shape in one["properties"].items()
        }
        del self._shapes["name"]

    def options(self) -> list[click.Option]:
        fields = sorted(self._shapes, key=lambda field: field != "kind")
        return [self._option(field, self._shapes[field]) for field in fields]

    def spec_of(self, given: Item) -> Item:
        values = {name.removeprefix("field_"): value for name, value in given.items()}
        return {
            field: self._value(field, value)
            for field, value in values.items()
            if value not in (None, ())
        }

    def _option(self, field: str, shape: Shape) -> click.Option:
        flag, name = f"--{field.replace('_', '-')}", f"field_{field}"
        described = self._help(field, shape)
        if type_of(shape) == "boolean":
            flags = f"{flag}/--no-{flag[2:]}"
            return click.Option([flags, name], default=None, show_default=False, help=described)
        choices = choices_for(field, shape, self.variants)
        return click.Option(
            [flag, name],
            type=click.Choice(choices) if choices else str,
            multiple=holds_words(shape),
            metavar="YAML" if holds_structure(shape) else None,
            help=described + (" Repeat it for several." if holds_words(shape) else ""),
        )

    def _help(self, field: str, shape: Shape) -> str:
        having = [one for one in self.variants if field in one["properties"]]
        descriptions = {one["properties"][field].get("description", "") for one in having}
        description = descriptions.pop() if len(descriptions) == 1 else ""
        if len(having) == len(self.variants):
            return str(description)
        kinds = ", ".join(kind for one in having for kind in kinds_of(one))
        return f"For {kinds}. {description}".strip()

    def _value(self, field: str, value: Any) -> Any:
        return value if isinstance(value, bool) else parse_field(field, value, self._shapes[field])


def parse_field(field: str, text: str | Sequence[str], shape: Shape) -> Any:
    try:
        return read_typed(text, shape)
    except BadYaml as error:
        raise click.UsageError(f"--{field.replace('_', '-')}: {error}") from None
