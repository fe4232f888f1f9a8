"""An escalation: what happens, and when, while an alert goes unacknowledged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import Duration, ModelSchema, Name, Text
from app.domain.expressions.conditions import Compiled, ConditionField, for_routing


@dataclass(frozen=True)
class Step:
    after: Annotated[
        timedelta, Duration("Counted from the alert's first notification.", "1s", "30d")
    ]
    channels: Annotated[
        Sequence[str], fields.List(Name(), validate=validate.Length(min=1, max=100))
    ]


class StepSchema(ModelSchema):
    model = Step


@dataclass(frozen=True, kw_only=True)
class Escalation:
    name: Annotated[str, Name()]
    description: Annotated[str, Text()] = ""
    when: Annotated[str, ConditionField("The alerts that it applies to.")] = "true"
    remind_every: Annotated[
        timedelta | None,
        Duration("Repeat the alert this often to each channel that received it.", "1s", "30d"),
    ] = None
    steps: Annotated[
        Sequence[Step], fields.List(fields.Nested(StepSchema), validate=validate.Length(max=20))
    ] = field(default_factory=list)
    enabled: Annotated[bool, fields.Boolean()] = True

    @cached_property
    def compiled(self) -> Compiled:
        return for_routing(self.when)


class EscalationSchema(ModelSchema):
    model = Escalation

    @validates_schema
    def _does_something(self, escalation: dict[str, Any], **_: Any) -> None:
        if not escalation["steps"] and escalation["remind_every"] is None:
            raise ValidationError("Give steps, remind_every or both.", "steps")
