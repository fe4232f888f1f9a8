"""An escalation: what happens, and when, while an alert goes unacknowledged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import Duration, ModelSchema, Name, Text, doc
from app.domain.expressions.conditions import Compiled, ConditionField, for_routing
from app.domain.policies.plan import (
    CHANNEL,
    PERSON,
    ROTA,
    Channels,
    People,
    Plan,
    Rotas,
    check_names_someone,
    planned_steps,
)

_REPEAT_IMMEDIATE_STEPS_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Step:
    after: Annotated[
        timedelta, Duration("Counted from the alert's first notification.", longest="30d")
    ]
    channels: Channels = field(default_factory=list)
    people: People = field(default_factory=list)
    rotas: Rotas = field(default_factory=list)


class StepSchema(ModelSchema):
    model = Step

    @validates_schema
    def _names_someone(self, step: dict[str, Any], **_: Any) -> None:
        check_names_someone(step)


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
    repeat: Annotated[
        int,
        fields.Integer(
            strict=True,
            validate=validate.Range(0, 100),
            metadata=doc("How many more times to go through the steps."),
        ),
    ] = 0
    repeat_after: Annotated[
        timedelta | None,
        Duration(
            "From the last step to the first again. By default, the wait before the last step.",
            "1s",
            "30d",
        ),
    ] = None
    enabled: Annotated[bool, fields.Boolean()] = True

    @cached_property
    def compiled(self) -> Compiled:
        return for_routing(self.when)

    @cached_property
    def owner(self) -> str:
        return f"escalation {self.name}"

    @cached_property
    def plan(self) -> Plan | None:
        """None if it only notifies channels once, since an alert then needs no record of steps."""
        if not self.repeat and not any(step.people or step.rotas for step in self.steps):
            return None
        steps = [
            (step.after, {CHANNEL: step.channels, PERSON: step.people, ROTA: step.rotas})
            for step in self.steps
        ]
        times = sorted({timedelta(), *(step.after for step in self.steps)})
        last_wait = times[-1] - times[-2] if len(times) > 1 else _REPEAT_IMMEDIATE_STEPS_AFTER
        return Plan(self.owner, planned_steps(steps), self.repeat, self.repeat_after or last_wait)


class EscalationSchema(ModelSchema):
    model = Escalation

    @validates_schema
    def _does_something(self, escalation: dict[str, Any], **_: Any) -> None:
        if not escalation["steps"] and escalation["remind_every"] is None:
            raise ValidationError("Give steps, remind_every or both.", "steps")
        if escalation["repeat"] and not escalation["steps"]:
            raise ValidationError("Give steps to repeat, or remove this.", "repeat")
        if escalation["repeat_after"] and not escalation["repeat"]:
            raise ValidationError("Set repeat too, or remove this.", "repeat_after")
