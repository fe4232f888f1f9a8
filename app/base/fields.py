"""Validated fields, and the schemas that are built from a dataclass's annotations.

A configuration field is declared once, with its type, its validation and its default:

    grace: Annotated[timedelta, Duration("How late a ping may be.")] = timedelta(minutes=5)

It is required if it has no default, and accepts null if its type includes None. A dataclass field
without such an annotation cannot be configured.
"""

import copy
import dataclasses
import inspect
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import cache
from types import NoneType
from typing import Any, ClassVar, get_args

from marshmallow import Schema, ValidationError, fields, post_load, validate
from marshmallow.schema import SchemaMeta

from app.base.durations import format_duration, parse_duration
from app.base.errors import each_error
from app.base.secrets import REFERENCE_PATTERN
from app.base.spelling import did_you_mean

# Arbitrary JSON: its keys depend on the sender, the receiver or the kind of item.
JsonObject = dict[str, Any]

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Text(fields.String):
    """A string of bounded length that PostgreSQL can store."""

    def __init__(self, longest: int = 1024, **options: Any) -> None:
        super().__init__(**options)
        self.validators.append(validate.Length(max=longest))

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> str:
        text = super()._deserialize(value, attr, data, **kwargs)
        if _UNSTORABLE.search(text):
            raise ValidationError("Remove the NUL or broken character.")
        return text


class Name(fields.String):
    def __init__(self, **options: Any) -> None:
        error = "Use up to 63 letters, digits, '.', '_' or '-', starting with a letter or digit."
        super().__init__(validate=FullMatch(NAME_PATTERN, error), **options)


class SecretRef(fields.String):
    """The name of a secret. Its value is never part of the configuration."""

    def __init__(
        self,
        description: str,
        *,
        prompt: str | None = None,
        may_be_unset: bool = False,
    ) -> None:
        """`prompt` is how the command line asks for the value."""
        self.prompt = prompt
        self.may_be_unset = may_be_unset
        error = (
            "Give the name of a secret, never its value: TOCSIN_SECRET_ followed by capitals,"
            " digits or '_'."
        )
        super().__init__(validate=FullMatch(REFERENCE_PATTERN, error), metadata=doc(description))


class Choice(fields.String):
    def __init__(self, choices: Iterable[str], **options: Any) -> None:
        super().__init__(validate=_OneOf([str(choice) for choice in choices]), **options)


class Duration(fields.Field[timedelta]):
    def __init__(
        self, description: str, shortest: str = "0", longest: str = "365d", **options: Any
    ) -> None:
        described = {**doc(description), "type": "string", "examples": ["90s", "1h30m"]}
        super().__init__(metadata=described, **options)
        self._shortest = shortest
        self._longest = longest

    def _serialize(self, value: timedelta | None, attr: Any, obj: Any, **kwargs: Any) -> str | None:
        return None if value is None else format_duration(value)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> timedelta:
        try:
            duration = parse_duration(str(value))
        except ValueError as error:
            raise ValidationError(str(error)) from None
        if not parse_duration(self._shortest) <= duration <= parse_duration(self._longest):
            raise ValidationError(f"Write a duration from {self._shortest} to {self._longest}.")
        return duration


class HelpfulSchema(Schema):
    """Answers an unknown field with the nearest one that it has."""

    def handle_error(self, error: ValidationError, data: Any, **_: Any) -> None:
        known = [field.data_key or name for name, field in self.fields.items()]
        for key, messages in error.messages_dict.items():
            if messages == [self.error_messages["unknown"]]:
                messages[0] += did_you_mean(key, known)


@cache
def fields_of(model: type) -> dict[str, fields.Field[Any]]:
    """The configurable fields of a dataclass, with those of its base classes first."""
    annotations = {
        name: annotation
        for owner in reversed(model.__mro__)
        for name, annotation in inspect.get_annotations(owner).items()
        if any(isinstance(part, fields.Field) for part in get_args(annotation))
    }
    declared = {field.name: field for field in dataclasses.fields(model)}
    return {name: _schema_field(annotations[name], declared[name]) for name in annotations}


def _schema_field(annotation: Any, declared: dataclasses.Field[Any]) -> fields.Field[Any]:
    value_type, shared = get_args(annotation)
    # Several classes may use one annotation, each with its own default.
    field: fields.Field[Any] = copy.copy(shared)
    field.allow_none = NoneType in get_args(value_type)
    if declared.default is not dataclasses.MISSING:
        field.load_default = declared.default
    elif declared.default_factory is not dataclasses.MISSING:
        field.load_default = declared.default_factory
    else:
        field.required = True
    return field


class _FieldsFromModel(SchemaMeta):
    @classmethod
    def get_declared_fields(
        cls, klass: SchemaMeta, *args: Any, **options: Any
    ) -> dict[str, fields.Field[Any]]:
        if model := vars(klass).get("model"):
            return fields_of(model) | dict(options["cls_fields"])
        return super().get_declared_fields(klass, *args, **options)


class DictSchema(Schema, metaclass=_FieldsFromModel):
    """A schema that has the fields of the dataclass `model`, and loads into a dict."""

    model: ClassVar[type]


class ModelSchema(HelpfulSchema, DictSchema):
    """A schema that has the fields of the dataclass `model`, and loads into that class."""

    @post_load
    def _build(self, values: dict[str, Any], **_: Any) -> Any:
        return self.model(**values)


class Variants:
    """Schemas chosen by a value's own `kind`, or the one under "" if there is just one shape."""

    def __init__(self, schemas: Mapping[str, type[ModelSchema]]) -> None:
        self.schemas = list(dict.fromkeys(schemas.values()))
        self._by_kind = {kind: schema() for kind, schema in schemas.items()}

    def load(self, spec: Any) -> Any:
        if not isinstance(spec, dict):
            raise ValidationError("Give an object, with a name or a kind.")
        return self.schema_of(spec).load(spec)

    def schema_of(self, spec: JsonObject) -> Schema:
        return self._schema(spec.get("kind"))

    def dump(self, item: Any) -> JsonObject:
        spec: JsonObject = self._schema(getattr(item, "kind", None)).dump(item)
        return spec

    def _schema(self, kind: Any) -> Schema:
        if "" in self._by_kind:
            return self._by_kind[""]
        if not isinstance(kind, str) or kind not in self._by_kind:
            raise ValidationError({"kind": [_not_one_of(kind, self._by_kind)]})
        return self._by_kind[kind]


class VariantField(fields.Field[Any]):
    def __init__(self, variants: Variants, **options: Any) -> None:
        # The API registers these schemas under the same names.
        names = [schema.__name__.removesuffix("Schema") for schema in variants.schemas]
        one_of = [{"$ref": f"#/components/schemas/{name}"} for name in names]
        super().__init__(metadata={"oneOf": one_of}, **options)
        self.variants = variants

    def _serialize(self, value: Any, attr: Any, obj: Any, **kwargs: Any) -> Any:
        return value if isinstance(value, dict) else self.variants.dump(value)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> Any:
        try:
            return self.variants.load(value)
        except ValidationError as error:
            # Without its valid_data, which the parent's validators would take for the value.
            raise ValidationError(error.messages) from None


class _OneOf(validate.OneOf):
    def _format_error(self, value: Any) -> str:
        return _not_one_of(value, self.choices)


def _not_one_of(value: Any, choices: Iterable[str]) -> str:
    return f"Must be one of: {', '.join(choices)}.{did_you_mean(value, choices)}"


class FullMatch(validate.Regexp):
    """Matches the entire value. A plain `$` would let a final newline through."""

    def __init__(self, pattern: str, error: str) -> None:
        super().__init__(f"^{pattern}$", error=error)

    def __call__(self, value: Any) -> Any:
        if not self.regex.fullmatch(value):
            raise ValidationError(self.error)
        return value


def doc(description: str) -> dict[str, str]:
    return {"description": description}


def labels_field() -> fields.Dict:
    return fields.Dict(
        Text(256),
        Text(validate=validate.Length(min=1)),
        validate=validate.Length(max=50),
        metadata=doc("Added to its events."),
    )


def describe_errors(errors: Any) -> str:
    """marshmallow's nested errors as one line: `retry.first: Write a duration such as…`."""
    lines = (f"{'.'.join(path)}: {text}" if path else text for path, text in each_error(errors))
    return " ".join(lines)
