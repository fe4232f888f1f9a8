"""One operation on one object of a Kubernetes namespace."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.fields import Choice, Duration, FullMatch, ModelSchema, Text, doc
from app.domain.jobs.action import JobAction
from app.domain.jobs.placeholders import names_in

DEFAULT_LINES = 50

_WORKLOADS = ("deployment", "statefulset", "daemonset")
# By verb, the types of object that it works on.
TYPES_OF_VERB = {
    "events": (*_WORKLOADS, "pod", "pvc"),
    "logs": (*_WORKLOADS, "pod"),
    "restart": _WORKLOADS,
    "scale": ("deployment", "statefulset"),
    "delete-pod": ("pod",),
}
_READING_VERBS = ("logs", "events")
_VERBS_OF_FIELD = {
    "replicas": ("scale",),
    "container": ("logs",),
    "previous": ("logs",),
    "lines": _READING_VERBS,
}

_SHORT_NAME = FullMatch(
    r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "Use up to 63 small letters, digits or '-'."
)
_OBJECT = FullMatch(
    r"[a-z]+/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?",
    "Write a type and a name in small letters, such as deployment/web.",
)


class _Count(fields.Integer):
    """A whole number, or its digits, which is what a parameter gives."""

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> int:
        if not re.fullmatch(r"-?[0-9]{1,20}", str(value)):
            raise self.make_error("invalid")
        return int(value)


@dataclass(frozen=True, kw_only=True)
class KubernetesOperation(JobAction):
    # Not env, where KUBECONFIG chooses the cluster.
    parameter_fields = ("namespace", "object", "container", "replicas")

    kind: Annotated[str, Choice(["kubernetes"])]
    timeout: Annotated[
        timedelta, Duration("The job is stopped after this long.", "100ms", "7d")
    ] = timedelta(minutes=2)
    verb: Annotated[str, Choice(TYPES_OF_VERB)]
    namespace: Annotated[str, Text(validate=_SHORT_NAME)]
    object: Annotated[
        str, Text(validate=_OBJECT, metadata=doc("Such as deployment/web or pod/web-0."))
    ]
    replicas: Annotated[
        int | None,
        _Count(validate=validate.Range(0, 10000), metadata=doc("For scale: how many pods to run.")),
    ] = None
    container: Annotated[
        str | None,
        Text(validate=_SHORT_NAME, metadata=doc("For logs. By default, the least healthy one.")),
    ] = None
    previous: Annotated[
        bool, fields.Boolean(metadata=doc("For logs: those from before the last restart."))
    ] = False
    lines: Annotated[
        int | None,
        _Count(
            validate=validate.Range(1, 5000),
            metadata=doc(f"For logs and events: how many to read. By default {DEFAULT_LINES}."),
        ),
    ] = None
    kubeconfig: Annotated[
        str | None,
        Text(
            validate=validate.Regexp("^/", error="Give the file's full path."),
            metadata=doc("A file on the job worker. Not needed inside the cluster."),
        ),
    ] = None
    context: Annotated[
        str | None, Text(256, metadata=doc("By default, the kubeconfig's current context."))
    ] = None

    @classmethod
    def check_template(cls, field: str, template: Any) -> None:
        if field == "object" and names_in(str(template).partition("/")[0]):
            raise ValidationError("A parameter can fill only the name, as in pod/{{ name }}.")

    @property
    def object_type(self) -> str:
        return self.object.partition("/")[0]

    @property
    def object_name(self) -> str:
        return self.object.partition("/")[2]

    @property
    def key(self) -> str:
        # Changes to one object take turns. Reading it does not wait for them.
        reading = self.verb if self.verb in _READING_VERBS else None
        parts = ["kubernetes", self.context, f"{self.namespace}/{self.object}", reading]
        return ":".join(filter(None, parts))

    def describe(self) -> str:
        last = f"read the last {self.lines or DEFAULT_LINES}"
        container = f"container {self.container} of " if self.container else ""
        previous = ", from before the last restart," if self.previous else ""
        what = {
            "events": f"{last} events of {self.object}",
            "logs": f"{last} log lines of {container}{self.object}{previous}",
            "restart": f"restart {self.object}",
            "scale": f"scale {self.object} to {self.replicas}",
            "delete-pod": f"delete {self.object}",
        }[self.verb]
        context = f", context {self.context}" if self.context else ""
        kubeconfig = f", kubeconfig {self.kubeconfig}" if self.kubeconfig else ""
        return f"{what} in namespace {self.namespace}{context}{kubeconfig}"

    def describe_folder(self) -> str:
        return f"the Kubernetes namespace {self.namespace}"


class KubernetesOperationSchema(ModelSchema):
    model = KubernetesOperation

    @validates_schema
    def _suits_its_verb(self, action: dict[str, Any], **_: Any) -> None:
        verb = action["verb"]
        if action["object"].partition("/")[0] not in TYPES_OF_VERB[verb]:
            forms = " or ".join(f"{one}/NAME" for one in TYPES_OF_VERB[verb])
            raise ValidationError(f"For {verb}, write {forms}.", "object")
        if verb == "scale" and action["replicas"] is None:
            raise ValidationError("Give the number of pods to scale to.", "replicas")
        for name, verbs in _VERBS_OF_FIELD.items():
            is_given = action[name] is not None and action[name] is not False
            if is_given and verb not in verbs:
                raise ValidationError(f"This is only for {' and '.join(verbs)}. Remove it.", name)
