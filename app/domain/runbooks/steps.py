"""A runbook's step. It is written as one object, with its own fields beside its action's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from marshmallow import ValidationError, fields

from app.base.fields import (
    Duration,
    JsonObject,
    ModelSchema,
    Name,
    Variants,
    doc,
    fields_of,
)
from app.base.secret_fields import secrets_in
from app.domain.expressions.conditions import ConditionField
from app.domain.jobs.action import JobAction
from app.domain.jobs.kinds import JOB_KINDS
from app.domain.jobs.placeholders import filled, names_in
from app.domain.jobs.request import LONGEST_TTL, SHORTEST_TTL, require_approval_field
from app.domain.runbooks.wait import WAIT, Wait, WaitSchema

MOST_STEPS = 20
STEP_ACTIONS = Variants({**JOB_KINDS, WAIT: WaitSchema})
# It stands for every parameter while a step is validated. It is both a name and a number.
_EXAMPLE_VALUE, _OTHER_EXAMPLE = "1", "2"


@dataclass(frozen=True, kw_only=True)
class StepOptions:
    name: Annotated[str, Name()]
    when: Annotated[
        str | None, ConditionField("The step is skipped unless the alert matches this.")
    ] = None
    require_approval: Annotated[bool, require_approval_field()] = False
    approval_ttl: Annotated[
        timedelta | None, Duration("By default 30m.", SHORTEST_TTL, LONGEST_TTL)
    ] = None
    always: Annotated[
        bool,
        fields.Boolean(
            metadata=doc("Run it even after a failure, an acknowledgement or the alert's end.")
        ),
    ] = False
    attach: Annotated[
        bool, fields.Boolean(metadata=doc("Put the end of its output on the alert."))
    ] = False


class StepOptionsSchema(ModelSchema):
    model = StepOptions


_OPTIONS = StepOptionsSchema()


@dataclass(frozen=True, kw_only=True)
class Step:
    # The annotations let `values_in` find a step's secrets and conditions.
    options: Annotated[StepOptions, fields.Raw()]
    # With an example in the place of each parameter. It never runs.
    action: Annotated[JobAction | Wait, fields.Raw()]
    # The fields of the action that name parameters, as they were written.
    templates: JsonObject
    on_failure: Annotated[Sequence["Step"], fields.Raw()]

    @property
    def needs_approval(self) -> bool:
        is_planned = isinstance(self.action, JobAction) and self.action.needs_plan
        return self.options.require_approval or is_planned

    @property
    def written_action(self) -> JsonObject:
        return STEP_ACTIONS.dump(self.action) | self.templates

    def action_with(self, values: Mapping[str, str]) -> JobAction | Wait:
        """Raises ValidationError if the action's kind refuses a value."""
        if not self.templates:
            return self.action
        assert isinstance(self.action, JobAction)
        return _load_action(self.written_action, type(self.action), values.__getitem__)


def _shape_of_step(*, is_handler: bool) -> JsonObject:
    """Its JSON Schema. It names the texts that YAML would otherwise read as numbers."""
    text = {"type": "string"}
    properties: JsonObject = {
        "name": text,
        "kind": {**text, "enum": [*JOB_KINDS, WAIT]},
        "argv": {"type": "array", "items": text},
        "env": {"type": "object", "additionalProperties": text},
    }
    if not is_handler:
        properties["on_failure"] = {"type": "array", "items": _shape_of_step(is_handler=True)}
    return {
        **doc("A name, a kind, and the fields of that kind of job or of a wait."),
        "type": "object",
        "properties": properties,
        "additionalProperties": True,
    }


class StepField(fields.Field[Step]):
    def __init__(self, *, is_handler: bool = False) -> None:
        super().__init__(metadata=_shape_of_step(is_handler=is_handler))
        self._is_handler = is_handler

    def _serialize(self, value: Any, attr: Any, obj: Any, **kwargs: Any) -> JsonObject:
        return value if isinstance(value, dict) else _dump_step(value)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> Step:
        if not isinstance(value, dict):
            raise ValidationError("Give an object, with a name and a kind.")
        if self._is_handler and value.get("on_failure"):
            raise ValidationError({"on_failure": ["An on_failure step cannot have its own."]})
        try:
            return _load_step(value)
        except ValidationError as error:
            # Without its valid_data, which the list would take for a step.
            raise ValidationError(
                {error.field_name: error.messages}
                if isinstance(error.messages, list)
                else error.messages
            ) from None


class StepList(fields.List[Step]):
    def __init__(self, *, is_handler: bool = False, **options: Any) -> None:
        super().__init__(StepField(is_handler=is_handler), **options)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> list[Any]:
        if isinstance(value, list) and len(value) > MOST_STEPS:
            raise ValidationError(f"Give at most {MOST_STEPS} steps.")
        return super()._deserialize(value, attr, data, **kwargs)


def _load_step(written: JsonObject) -> Step:
    own = fields_of(StepOptions)
    options = _OPTIONS.load({key: written[key] for key in own if key in written})
    spec = {key: value for key, value in written.items() if key not in (*own, "on_failure")}
    try:
        handlers: Any = StepList(is_handler=True).deserialize(written.get("on_failure", []))
    except ValidationError as error:
        raise ValidationError({"on_failure": error.messages}) from None
    templates = {key: value for key, value in spec.items() if names_in(value)}
    schema = STEP_ACTIONS.schema_of(spec)
    assert isinstance(schema, ModelSchema)
    action: JobAction | Wait
    if issubclass(schema.model, JobAction):
        _check_templates(schema.model, templates)
        action = _load_action(spec, schema.model, lambda _: _EXAMPLE_VALUE)
        action.check_complete(is_for_rule=True)
        other = _load_action(spec, schema.model, lambda _: _OTHER_EXAMPLE)
        if list(secrets_in(action)) != list(secrets_in(other)):
            raise ValidationError("A parameter cannot fill a secret's name.")
    else:
        action = schema.load(spec)
        for name in ("require_approval", "attach"):
            if getattr(options, name):
                raise ValidationError("A wait runs nothing, so it cannot have this.", name)
    return Step(options=options, action=action, templates=templates, on_failure=handlers)


def _check_templates(kind: type[JobAction], templates: JsonObject) -> None:
    for name, template in templates.items():
        if name not in kind.parameter_fields:
            places = ", ".join(kind.parameter_fields)
            raise ValidationError(f"A parameter cannot go here. It can go in: {places}.", name)
        if isinstance(template, dict) and names_in(list(template)):
            raise ValidationError("A parameter can fill a value, but not its name.", name)
        try:
            kind.check_template(name, template)
        except ValidationError as error:
            raise ValidationError(error.messages, name) from None


def _load_action(
    spec: JsonObject, kind: type[JobAction], value_of: Callable[[str], str]
) -> JobAction:
    def fill(field: str) -> Any:
        return filled(spec[field], lambda name: kind.quote_parameter(field, value_of(name)))

    action: JobAction = STEP_ACTIONS.load({field: fill(field) for field in spec})
    return action


def _dump_step(step: Step) -> JsonObject:
    """Without the fields that have their defaults, so that it stays short enough to edit."""
    action = _without_defaults(step.action, STEP_ACTIONS.dump(step.action)) | step.templates
    options = _without_defaults(step.options, _OPTIONS.dump(step.options))
    spec = {"name": step.options.name, "kind": step.action.kind, **action, **options}
    if step.on_failure:
        spec["on_failure"] = [_dump_step(handler) for handler in step.on_failure]
    return spec


def _without_defaults(item: object, spec: JsonObject) -> JsonObject:
    model: type = type(item)
    at_default = {
        field.data_key or name
        for name, field in fields_of(model).items()
        if getattr(item, name)
        == (field.load_default() if callable(field.load_default) else field.load_default)
    }
    return {key: value for key, value in spec.items() if key not in at_default}
