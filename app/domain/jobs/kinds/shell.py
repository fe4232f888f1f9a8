"""One command with a fixed argv. Despite the name, no shell reads it."""

import hashlib
import shlex
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from marshmallow import ValidationError, fields, validate

from app.base.fields import Choice, ModelSchema, Text, doc
from app.domain.jobs.action import JobAction, Target, read_target
from app.domain.jobs.placeholders import names_in


def _argv_field() -> fields.List[str]:
    return fields.List(
        Text(32768),
        validate=validate.Length(min=1, max=256),
        metadata=doc("The program and its arguments."),
    )


@dataclass(frozen=True, kw_only=True)
class Shell(JobAction):
    parameter_fields = ("argv", "env")

    kind: Annotated[str, Choice(["shell"])]
    argv: Annotated[list[str] | None, _argv_field()] = None
    cwd: Annotated[
        str | None,
        Text(
            validate=validate.Regexp("^/", error="Give the folder's full path."),
            metadata=doc("By default, an empty folder of the job's own."),
        ),
    ] = None

    @classmethod
    def check_template(cls, field: str, template: Any) -> None:
        super().check_template(field, template)
        if field == "argv" and isinstance(template, list) and names_in(template[:1]):
            raise ValidationError("A parameter cannot fill the program's name.")

    @property
    def key(self) -> str:
        return f"shell:{hashlib.sha256(self.describe().encode()).hexdigest()[:16]}"

    def describe(self) -> str:
        return shlex.join(self.argv or ())

    def describe_folder(self) -> str:
        return self.cwd or "an empty folder of its own"

    def for_target(self, target: Target) -> Self:
        return replace(self, argv=read_target(target, "argv", _argv_field()))

    def check_complete(self, *, is_for_rule: bool) -> None:
        if self.argv is None:
            raise ValidationError('Give the argv, such as ["systemctl", "restart", "nginx"].')


class ShellSchema(ModelSchema):
    model = Shell
