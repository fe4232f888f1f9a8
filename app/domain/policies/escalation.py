"""An escalation: what happens, and when, while an alert goes unacknowledged."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import Duration, ModelSchema, Name, Text
from app.domain.expressions.conditions import Compiled, ConditionField, for_routing


@dataclass(frozen=True)
class Step:
    after: timedelta
    channels: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Escalation:
    name: str
    description: str
    when: str
    remind_every: timedelta | None
    steps: Sequence[Step]
    enabled: bool

    @cached_property
    def compiled(self) -> Compiled:
        return for_routing(self.when)


class StepSchema(ModelSchema):
    model = Step

    after = Duration("Counted from the alert's first announcement.", "1s", "30d", required=True)
    channels = fields.List(Name(), required=True, validate=validate.Length(min=1, max=100))


class EscalationSchema(ModelSchema):
    model = Escalation

    name = Name(required=True)
    description = Text(load_default="")
    when = ConditionField("The alerts that it applies to.", load_default="true")
    remind_every = Duration(
        "Repeat the alert this often to each channel that heard it.", "1s", "30d", load_default=None
    )
    steps = fields.List(
        fields.Nested(StepSchema), load_default=list, validate=validate.Length(max=20)
    )
    enabled = fields.Boolean(load_default=True)

    @validates_schema
    def _does_something(self, escalation: dict[str, Any], **_: Any) -> None:
        if not escalation["steps"] and escalation["remind_every"] is None:
            raise ValidationError("Give steps, remind_every or both.", "steps")
