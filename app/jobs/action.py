"""What a job does, and the base of every kind."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from marshmallow import ValidationError, fields

from app.fields import Duration
from app.jobs.running.environment import HasEnvironment, HasEnvironmentSchema
from app.jobs.running.execution import Execution
from app.jobs.running.site import Site

# What a rule's `targets` hold for one host: an argv or a limit, bare or under its field's name.
Target = list[str] | str | dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class JobAction(HasEnvironment):
    kind: str
    timeout: timedelta = timedelta(hours=1)
    grace: timedelta = timedelta(seconds=30)

    @property
    def key(self) -> str:
        """Jobs with one key never overlap."""
        raise NotImplementedError

    @property
    def place(self) -> tuple[str, str] | None:
        """The kind and name of the configuration that says where its files are."""
        return None

    @property
    def is_destructive(self) -> bool:
        """It needs an approval, whoever starts it and whatever they say."""
        return False

    def describe(self) -> str:
        """What will run, for the person who must approve it."""
        raise NotImplementedError

    def aimed_at(self, target: Target) -> Self:
        raise ValidationError(f"A {self.kind} action has nothing to aim. Remove the targets.")

    def check_complete(self, *, is_for_rule: bool) -> None:
        """Raise ValidationError if it lacks something that only a rule's targets could supply."""

    def run(self, execution: Execution, site: Site) -> None:
        """Do the work. Raise JobEnded if it fails."""
        raise NotImplementedError


def read_target(target: Target, name: str, field: fields.Field[Any]) -> Any:
    if isinstance(target, dict) and target.keys() == {name}:
        target = target[name]
    value = field.deserialize(target)
    if value is None:
        raise ValidationError(f"Give its {name}.")
    return value


class JobActionSchema(HasEnvironmentSchema):
    timeout = Duration("Then the job is stopped.", "100ms", "7d", load_default=JobAction.timeout)
    grace = Duration(
        "How long it has to stop by itself.", longest="1h", load_default=JobAction.grace
    )
