"""A request for a silence."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from marshmallow import ValidationError, fields, validate, validates, validates_schema

from app.fields import Choice, Duration, ModelSchema, Text, doc
from app.matching.fields import TEXT_FIELDS, compile_pattern, is_field
from app.silences.model import OPERATORS, Matcher, anchored


@dataclass(frozen=True)
class SilenceRequest:
    matchers: list[Matcher]
    duration: timedelta
    comment: str = ""
    is_global: bool = False
    confirm: bool = False


class MatcherSchema(ModelSchema):
    model = Matcher
    field = Text(256, required=True, metadata=doc("An event field, or labels.NAME."))
    op = Choice(OPERATORS, load_default="=")
    value = Text(required=True)

    @validates("field")
    def _is_known(self, field: str, **_: Any) -> None:
        if not is_field(field):
            raise ValidationError(
                f"Use one of {', '.join(TEXT_FIELDS)}. For a label, write labels.{field}."
            )

    @validates_schema
    def _compiles(self, matcher: dict[str, str], **_: Any) -> None:
        if matcher["op"] in ("=~", "!~"):
            try:
                # Either can be valid without the other: a)|(b, or an open \Q.
                compile_pattern(matcher["value"])
                compile_pattern(anchored(matcher["value"]))
            except ValueError as error:
                raise ValidationError(f"Cannot use this: {error}.", "value") from None


class SilenceRequestSchema(ModelSchema):
    model = SilenceRequest
    matchers = fields.List(
        fields.Nested(MatcherSchema),
        load_default=list,
        validate=validate.Length(max=50),
        metadata=doc("All must match."),
    )
    duration = Duration(
        "How long the silence lasts.",
        "1ms",
        required=True,
        data_key="for",
        error_messages={"required": 'Every silence expires. Say how long, such as "1h".'},
    )
    comment = Text(load_default="")
    is_global = fields.Boolean(
        data_key="global", load_default=False, metadata=doc("Silence everything.")
    )
    confirm = fields.Boolean(load_default=False, metadata=doc("Needed to silence everything."))
