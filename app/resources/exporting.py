"""Items as a person would write them: without the fields that have their defaults."""

from typing import Any

from marshmallow import Schema, fields, missing

from app.base.fields import VariantField
from app.domain.config.kinds import ConfigKind, Spec

_FIRST = ("name", "kind")


def without_defaults(kind: ConfigKind, item: Any) -> Spec:
    whole = kind.dump(item)
    short = _shortened(kind.schema_of(whole), whole)
    # A default may depend on another field, as a job rule's cooldown does.
    again = kind.dump(kind.load(short))
    return short | {field: value for field, value in whole.items() if again[field] != value}


def _shortened(schema: Schema, spec: Spec) -> Spec:
    by_key = {field.data_key or name: field for name, field in schema.fields.items()}
    short = {key: spec[key] for key in _FIRST if key in spec}
    for key, value in spec.items():
        if not _is_default(by_key[key], value):
            short[key] = _shortened_value(by_key[key], value)
    return short


def _shortened_value(field: fields.Field[Any], value: Any) -> Any:
    if isinstance(field, fields.List) and value is not None:
        return [_shortened_value(field.inner, one) for one in value]
    if isinstance(field, fields.Nested) and value is not None:
        return _shortened(field.schema, value)
    if isinstance(field, VariantField):
        return _shortened(field.variants.schema_of(value), value)
    return value


def _is_default(field: fields.Field[Any], value: Any) -> bool:
    if (default := field.load_default) is missing:
        return False
    default = default() if callable(default) else default
    return bool(field.serialize("value", {"value": default}) == value)
