"""A request for a silence."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from app.base.fields import Choice, Duration, ModelSchema, Text, doc
from app.domain.matching.fields import check_field, compile_pattern
from app.domain.policies.silence import OPERATORS, Matcher, anchored, is_global, needs_confirming


@dataclass(frozen=True)
class SilenceRequest:
    matchers: list[Matcher]
    duration: timedelta
    starts_at: datetime | None = None
    comment: str = ""
    is_global: bool = False
    confirm: bool = False


class MatcherSchema(ModelSchema):
    model = Matcher
    field = Text(
        256, required=True, validate=check_field, metadata=doc("An event field, or labels.NAME.")
    )
    op = Choice(OPERATORS, load_default="=")
    value = Text(required=True)

    @validates_schema
    def _compiles(self, matcher: dict[str, str], **_: Any) -> None:
        if matcher["op"] in ("=~", "!~"):
            try:
                # Either can be valid without the other: a)|(b, or an open \Q.
                compile_pattern(matcher["value"])
                compile_pattern(anchored(matcher["value"]))
            except ValueError as error:
                raise ValidationError(f"Cannot use this: {error}.", "value") from None


def missing_confirmation(matchers: Sequence[Matcher], confirm: bool) -> str | None:
    """What to tell someone who is about to silence far more than they may think."""
    if confirm or not needs_confirming(matchers):
        return None
    if is_global(matchers):
        return 'This would silence every alert. Add "confirm": true to do so.'
    return (
        "No matcher requires a value, so this would silence every alert that lacks these fields."
        ' Check their spelling, add a matcher that names a value, or add "confirm": true.'
    )


class ScopeSchema(Schema):
    """What a silence or a maintenance window covers."""

    matchers = fields.List(
        fields.Nested(MatcherSchema),
        load_default=list,
        validate=validate.Length(max=50),
        metadata=doc("All must match."),
    )
    comment = Text(load_default="")
    is_global = fields.Boolean(
        data_key="global", load_default=False, metadata=doc("Silence everything.")
    )
    confirm = fields.Boolean(
        load_default=False, metadata=doc("Needed unless a matcher requires a value.")
    )

    @validates_schema
    def _is_meant(self, scope: dict[str, Any], **_: Any) -> None:
        if scope["is_global"] and scope["matchers"]:
            problem = "A global silence has none. Remove them, or remove global."
            raise ValidationError(problem, "matchers")
        if not scope["is_global"] and not scope["matchers"]:
            problem = 'Give at least one, or send "global": true with "confirm": true.'
            raise ValidationError(problem, "matchers")


class SilenceRequestSchema(ScopeSchema, ModelSchema):
    model = SilenceRequest

    duration = Duration(
        "How long the silence lasts.",
        "1ms",
        required=True,
        data_key="for",
        error_messages={"required": 'Every silence expires. Say how long, such as "1h".'},
    )
    starts_at = fields.AwareDateTime(
        load_default=None,
        metadata=doc("By default, now."),
        error_messages={"invalid_awareness": "Add its offset, as in 2027-01-04T22:00:00+01:00."},
    )

    @validates_schema
    def _is_confirmed(self, request: dict[str, Any], **_: Any) -> None:
        is_scoped = request["matchers"] or request["is_global"]
        if is_scoped and (problem := missing_confirmation(request["matchers"], request["confirm"])):
            raise ValidationError(problem, "confirm")
