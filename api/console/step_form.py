"""The fields of a runbook's step, for each kind of step.

The published schema leaves a step open, since a parameter may stand where a name or a number does.
"""

from functools import cache

from api.config_schema import shape_of_schema
from app.base.fields import ModelSchema
from app.config_files.shapes import Shape
from app.domain.jobs.kinds import JOB_KINDS
from app.domain.runbooks.steps import MOST_STEPS, StepOptionsSchema
from app.domain.runbooks.wait import WAIT, WaitSchema

_KINDS: dict[str, type[ModelSchema]] = {**JOB_KINDS, WAIT: WaitSchema}
_SELDOM_USED = (
    "when always approval_ttl env secret_env timeout grace cwd kubeconfig context headers"
    " expect_status container previous lines"
)
_NOT_FOR_A_WAIT = ("require_approval", "approval_ttl", "attach")
# By field, what to add to its shape.
_ADDITIONS: dict[str, Shape] = {
    "always": {"title": "Always run"},
    "argv": {"description": "The program and its arguments. {{ name }} is a parameter."},
    "attach": {"title": "Attach its output"},
    "for": {"unit": "s"},
    # A parameter's name needs more than a keypad of digits.
    "replicas": {"minimum": -1},
    "until": {"unchosen": "The time is up"},
}


@cache
def shape_of_steps(*, are_handlers: bool = False) -> Shape:
    variants = [_shape_of_step(kind, is_handler=are_handlers) for kind in _KINDS]
    return {"type": "array", "maxItems": MOST_STEPS, "items": {"oneOf": variants}}


def _shape_of_step(kind: str, *, is_handler: bool) -> Shape:
    action = shape_of_schema(_KINDS[kind])
    options = shape_of_schema(StepOptionsSchema)
    folded = set(_SELDOM_USED.split()) - ({"timeout"} if kind == WAIT else set())
    properties = {
        field: {**shape, **_ADDITIONS.get(field, {}), "is_folded": field in folded}
        for field, shape in (action["properties"] | options["properties"]).items()
        if kind != WAIT or field not in _NOT_FOR_A_WAIT
    }
    properties["kind"] = {"type": "string", "enum": [kind]}
    if not is_handler:
        properties["on_failure"] = {**shape_of_steps(are_handlers=True), "title": "If it fails"}
    return {"properties": properties, "required": [*action["required"], *options["required"]]}
