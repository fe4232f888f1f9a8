"""A request for a silence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import DictSchema, Duration, ModelSchema, Text, doc
from app.domain.matching.fields import check_field, compile_pattern
from app.domain.matching.names import ANY_TEXT, CONTAINS
from app.domain.policies.silence import Matcher, anchored, is_global, needs_confirming

MOST_MATCHERS = 50


class MatcherSchema(ModelSchema):
    model = Matcher

    @validates_schema
    def _names_a_field(self, matcher: dict[str, str], **_: Any) -> None:
        if matcher["op"] != CONTAINS:
            try:
                check_field(matcher["field"])
            except ValidationError as error:
                raise ValidationError(error.messages, "field") from None
        elif matcher["field"] != ANY_TEXT or not matcher["value"].strip():
            raise ValidationError(f"{CONTAINS} takes the field {ANY_TEXT}, and a word.", "op")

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


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What a silence or a maintenance window covers."""

    matchers: Annotated[
        list[Matcher],
        fields.List(
            fields.Nested(MatcherSchema),
            validate=validate.Length(max=MOST_MATCHERS),
            metadata=doc("All must match."),
        ),
    ] = field(default_factory=list)
    comment: Annotated[str, Text()] = ""
    is_global: Annotated[
        bool, fields.Boolean(data_key="global", metadata=doc("Silence everything."))
    ] = False
    confirm: Annotated[
        bool, fields.Boolean(metadata=doc("Needed if it could silence nearly every alert."))
    ] = False


class ScopeSchema(DictSchema):
    model: ClassVar[type[Scope]] = Scope

    @validates_schema
    def _has_matchers_or_is_global(self, scope: dict[str, Any], **_: Any) -> None:
        if scope["is_global"] and scope["matchers"]:
            problem = "A global silence has no matchers. Remove them, or remove global."
            raise ValidationError(problem, "matchers")
        if not scope["is_global"] and not scope["matchers"]:
            problem = 'Give at least one, or send "global": true with "confirm": true.'
            raise ValidationError(problem, "matchers")


@dataclass(frozen=True, kw_only=True)
class SilenceRequest(Scope):
    duration: Annotated[
        timedelta,
        Duration(
            "How long the silence lasts.",
            "1ms",
            data_key="for",
            error_messages={"required": 'Every silence expires. Say how long, such as "1h".'},
        ),
    ]
    starts_at: Annotated[
        datetime | None,
        fields.AwareDateTime(
            metadata=doc("By default, now."),
            error_messages={
                "invalid_awareness": "Add its offset, as in 2027-01-04T22:00:00+01:00."
            },
        ),
    ] = None


class SilenceRequestSchema(ScopeSchema, ModelSchema):
    model = SilenceRequest

    @validates_schema
    def _is_confirmed(self, request: dict[str, Any], **_: Any) -> None:
        is_scoped = request["matchers"] or request["is_global"]
        if is_scoped and (problem := missing_confirmation(request["matchers"], request["confirm"])):
            raise ValidationError(problem, "confirm")
