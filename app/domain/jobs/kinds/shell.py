"""One command with a fixed argv. Despite the name, no shell reads it."""

import hashlib
import shlex
from dataclasses import dataclass, replace
from typing import Self

from marshmallow import ValidationError, fields, validate

from app.base.fields import Choice, Text, doc
from app.domain.jobs.action import JobAction, JobActionSchema, Target, read_target


@dataclass(frozen=True, kw_only=True)
class Shell(JobAction):
    argv: list[str] | None = None
    cwd: str | None = None

    @property
    def key(self) -> str:
        return f"shell:{hashlib.sha256(self.describe().encode()).hexdigest()[:16]}"

    def describe(self) -> str:
        return shlex.join(self.argv or ())

    def describe_folder(self) -> str:
        return self.cwd or "an empty folder of its own"

    def aimed_at(self, target: Target) -> Self:
        return replace(self, argv=read_target(target, "argv", _argv_field()))

    def check_complete(self, *, is_for_rule: bool) -> None:
        if self.argv is None:
            raise ValidationError('Give the argv, such as ["systemctl", "restart", "nginx"].')


def _argv_field() -> fields.List[str]:
    return fields.List(
        Text(32768),
        load_default=None,
        validate=validate.Length(min=1, max=256),
        metadata=doc("The program and its arguments."),
    )


class ShellSchema(JobActionSchema):
    model = Shell
    kind = Choice(["shell"], required=True)
    argv = _argv_field()
    cwd = Text(
        load_default=None,
        validate=validate.Regexp("^/", error="Give the folder's full path."),
        metadata=doc("By default, an empty folder of the job's own."),
    )
