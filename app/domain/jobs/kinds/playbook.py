"""An Ansible playbook, run for real or as a check."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from marshmallow import ValidationError, fields, validate

from app.base.fields import Choice, ModelSchema, Name, Text, doc
from app.domain.jobs.action import (
    Drift,
    JobAction,
    Result,
    Target,
    first_few,
    read_target,
)
from app.domain.jobs.code_sources import PROJECT, stays_inside


def _limit_field() -> Text:
    # A pattern that starts with @ would be read as a file's name.
    pattern = validate.Regexp(
        r"^[\w*!&~][^@\s{}]*\Z", error="Give a host pattern such as web or web:!web-3."
    )
    return Text(validate=pattern, metadata=doc("Ansible's --limit."))


@dataclass(frozen=True, kw_only=True)
class Playbook(JobAction):
    kind: Annotated[str, Choice(["playbook"])]
    project: Annotated[str, Name()]
    playbook: Annotated[str, Text(255, validate=[validate.Length(min=1), stays_inside])]
    limit: Annotated[str | None, _limit_field()] = None
    check: Annotated[bool, fields.Boolean(metadata=doc("Change nothing, and report drift."))] = (
        False
    )

    @property
    def key(self) -> str:
        return f"playbook:{self.project}/{Path(self.playbook)}"

    @property
    def code_source(self) -> tuple[str, str]:
        return PROJECT, self.project

    @property
    def is_dry_run(self) -> bool:
        return self.check

    def describe(self) -> str:
        verb = "check" if self.check else "run"
        return f"{verb} {self.playbook} of {self.project} on {self.limit or 'all its hosts'}"

    def for_target(self, target: Target) -> Self:
        return replace(self, limit=read_target(target, "limit", _limit_field()))

    def check_complete(self, *, is_for_rule: bool) -> None:
        if is_for_rule and self.limit is None:
            raise ValidationError('A rule must say which hosts: give a limit, even if it is "all".')

    def drift_in(self, result: Result, schedule: str | None) -> Drift | None:
        # Hosts that it did not reach may have drifted, so it cannot report no drift.
        if not self.check or not (result["has_changes"] or result["reached_every_host"]):
            return None
        counts = {host: one["changed"] for host, one in result["hosts"].items() if one["changed"]}
        changed = [f"{host} ({count})" for host, count in counts.items()]
        # Only the base name, so that the alert still resolves after the playbook is moved.
        playbook = Path(self.playbook).name
        subject = f"{schedule or self.project}/{playbook}"
        total = str(sum(counts.values()))
        limit = {"limit": self.limit} if self.limit else {}
        return Drift(
            alert_name="AnsibleDrift",
            subject=subject,
            summary=f"{subject} has drifted: {total} to change. {first_few(changed)}",
            labels={"playbook": playbook, "changed": total, **limit},
            annotations={"hosts": "\n".join(changed)} if changed else {},
        )


class PlaybookSchema(ModelSchema):
    model = Playbook
