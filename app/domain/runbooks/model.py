"""A runbook: parameters, and steps in order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import FullMatch, ModelSchema, Name, Text, describe_errors, doc
from app.base.spelling import did_you_mean
from app.domain.events.model import Event
from app.domain.jobs.placeholders import EXPRESSION, names_in
from app.domain.runbooks.parameters import DoesNotFit, Parameter, ParameterSchema
from app.domain.runbooks.run import RUNBOOK, PlannedStep, RunPlan
from app.domain.runbooks.steps import Step, StepList

MOST_PARAMETERS = 20
_PARAMETER_NAME = FullMatch(
    r"[A-Za-z_][A-Za-z0-9_]{0,62}",
    "Use up to 63 letters, digits or '_', not starting with a digit.",
)


@dataclass(frozen=True, kw_only=True)
class Runbook:
    name: Annotated[str, Name()]
    description: Annotated[str, Text()] = ""
    params: Annotated[
        Mapping[str, Parameter],
        fields.Dict(
            fields.String(validate=_PARAMETER_NAME),
            fields.Nested(ParameterSchema),
            validate=validate.Length(max=MOST_PARAMETERS),
            metadata=doc("The values that steps take from the alert, as {{ name }}."),
        ),
    ] = field(default_factory=dict)
    steps: Annotated[
        Sequence[Step],
        StepList(validate=validate.Length(min=1), metadata=doc("They run in this order.")),
    ]

    @property
    def steps_by_path(self) -> dict[str, Step]:
        """Every step, by a path such as `steps.1.on_failure.0`."""
        found = {}
        for number, step in enumerate(self.steps):
            found[f"steps.{number}"] = step
            for position, handler in enumerate(step.on_failure):
                found[f"steps.{number}.on_failure.{position}"] = handler
        return found

    def plan_for(self, event: Event) -> RunPlan:
        """Exactly what it would run for this event. Raises DoesNotFit."""
        values = {name: one.value_in(event, name) for name, one in self.params.items()}
        steps = [_planned(step, values, handled) for step, handled in _flattened(self.steps)]
        return RunPlan(kind=RUNBOOK, runbook=self.name, params=values, steps=steps)


class RunbookSchema(ModelSchema):
    model = Runbook

    @validates_schema
    def _names_fit(self, runbook: dict[str, Any], **_: Any) -> None:
        steps = [step for step, _ in _flattened(runbook["steps"])]
        [(name, count)] = Counter(step.options.name for step in steps).most_common(1)
        if count > 1:
            raise ValidationError(f"Two steps are named {name}. Rename one.", "steps")
        for step in steps:
            for used in names_in(step.templates):
                if used not in runbook["params"]:
                    raise ValidationError(
                        f"Step {step.options.name} uses {used}, which is not declared under"
                        f" params.{did_you_mean(used, runbook['params'])}",
                        "steps",
                    )
            # Any other name may be meant for a program that has templates of its own.
            for used in names_in(step.written_action, EXPRESSION):
                if used in runbook["params"]:
                    raise ValidationError(
                        f"Step {step.options.name} uses {used} in an expression. Write it as"
                        f" {{{{ {used} }}}}: there are no filters or expressions.",
                        "steps",
                    )


def _flattened(steps: Sequence[Step]) -> Iterator[tuple[Step, str | None]]:
    """Every step in order, with the name of the step whose failure it handles."""
    for step in steps:
        yield step, None
        yield from ((handler, step.options.name) for handler in step.on_failure)


def _planned(step: Step, values: Mapping[str, str], handled: str | None) -> PlannedStep:
    try:
        action = step.action_with(values)
    except ValidationError as error:
        problem = describe_errors(error.messages).rstrip(".")
        raise DoesNotFit(f"step {step.options.name} cannot take its values ({problem})") from None
    return PlannedStep(**vars(step.options), action=action, on_failure_of=handled)
