"""Parameters: the only way for an alert's text to reach a command."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import ModelSchema, Text, doc
from app.domain.events.model import Event
from app.domain.matching.fields import check_field, compile_pattern, reader_of

LONGEST_VALUE = 253
_LONGEST_VALUE_SHOWN = 80
# ssh, `sh -c` and Ansible parse their arguments again. None of them gives these a meaning.
_PLAIN_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


class DoesNotFit(Exception):
    """The runbook cannot run for this alert. The message says why."""


def _is_pattern(pattern: str) -> None:
    try:
        compile_pattern(pattern)
    except ValueError as error:
        raise ValidationError(f"Cannot use it: {error}.") from None


@dataclass(frozen=True, kw_only=True)
class Parameter:
    source: Annotated[
        str,
        Text(
            256,
            data_key="from",
            validate=check_field,
            metadata=doc("The field of the alert that gives its value, such as labels.namespace."),
        ),
    ]
    allow: Annotated[
        Sequence[str],
        fields.List(
            Text(validate=validate.Length(min=1)),
            validate=validate.Length(max=1000),
            metadata=doc("The values that it may have."),
        ),
    ] = field(default_factory=list)
    pattern: Annotated[
        str | None,
        Text(
            validate=_is_pattern,
            metadata=doc("It must match the whole value. Only letters, digits and ._- can pass."),
        ),
    ] = None

    def value_in(self, event: Event, name: str) -> str:
        value: str | None = reader_of(self.source)(event)
        if not value:
            raise DoesNotFit(f"parameter {name} needs {self.source}, which the alert lacks")
        if objection := self._objection_to(value):
            shown = json.dumps(value[:_LONGEST_VALUE_SHOWN])
            raise DoesNotFit(f"parameter {name} is {shown}, which {objection}")
        return value

    def _objection_to(self, value: str) -> str | None:
        if value in self.allow:
            return None
        if self.pattern is None:
            return "is not among its allowed values"
        if len(value) > LONGEST_VALUE:
            return f"is longer than {LONGEST_VALUE} characters"
        if not self._compiled.fullmatch(value):
            return f"does not match {self.pattern}"
        if not _PLAIN_WORD.fullmatch(value):
            return (
                "must be listed under allow: a pattern passes only letters, digits and ._-,"
                " starting with a letter or digit"
            )
        return None

    @cached_property
    def _compiled(self) -> Any:
        return compile_pattern(self.pattern or "")


class ParameterSchema(ModelSchema):
    model = Parameter

    @validates_schema
    def _limits_its_values(self, parameter: dict[str, Any], **_: Any) -> None:
        if not parameter["allow"] and not parameter["pattern"]:
            raise ValidationError("List the allowed values, or give a pattern.", "allow")
