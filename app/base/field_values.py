"""Finds the values of one type of field in a configuration item, at any depth."""

from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any, TypeVar

from marshmallow import fields

from app.base.fields import fields_of

Wanted = TypeVar("Wanted", bound=fields.Field[Any])


def values_in(item: object, wanted: type[Wanted]) -> Iterator[tuple[str, Wanted, Any]]:
    """The path, such as `action.secret_env.KEY`, the field and the value of each that is set."""
    model: type = type(item)
    for name, field in fields_of(model).items():
        yield from _values_under(name, field, getattr(item, name), wanted)


def _values_under(
    path: str, field: fields.Field[Any] | None, value: Any, wanted: type[Wanted]
) -> Iterator[tuple[str, Wanted, Any]]:
    if value is None:
        return
    if isinstance(field, wanted):
        yield path, field, value
    elif isinstance(value, Mapping):
        inner = field.value_field if isinstance(field, fields.Dict) else None
        for key, one in value.items():
            yield from _values_under(f"{path}.{key}", inner, one, wanted)
    elif isinstance(value, list | tuple):
        inner = field.inner if isinstance(field, fields.List) else None
        for position, one in enumerate(value):
            yield from _values_under(f"{path}.{position}", inner, one, wanted)
    elif is_dataclass(value):
        for inner_path, found, one in values_in(value, wanted):
            yield f"{path}.{inner_path}", found, one
