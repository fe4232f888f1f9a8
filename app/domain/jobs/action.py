"""What a job does, and the base of every kind. `app.jobs.runners` runs them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Self

from marshmallow import ValidationError, fields

from app.base.fields import Duration
from app.domain.jobs.environment import HasEnvironment
from app.domain.jobs.placeholders import names_in

NAMED_IN_SUMMARY = 10

# What a rule's `targets` hold for one host: an argv or a limit, bare or under its field's name.
Target = list[str] | str | dict[str, Any]
# What a run found, as it is stored. Each kind has its own shape.
Result = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Drift:
    """What a dry run found: names and counts, never a value."""

    alert_name: str
    subject: str
    summary: str
    labels: dict[str, str]
    annotations: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class JobAction(HasEnvironment):
    # In a runbook's step, the fields whose texts may hold a `{{ parameter }}`.
    parameter_fields: ClassVar[tuple[str, ...]] = ("env",)

    kind: str
    timeout: Annotated[
        timedelta, Duration("The job is stopped after this long.", "100ms", "7d")
    ] = timedelta(hours=1)
    grace: Annotated[
        timedelta, Duration("How long it has to exit before it is killed.", longest="1h")
    ] = timedelta(seconds=30)

    @classmethod
    def check_template(cls, field: str, template: Any) -> None:
        """Raise ValidationError if a parameter is in a part of the field that must be fixed.

        The template is the field as it was written, so it may be of any type.
        """
        if field == "env" and isinstance(template, dict) and names_in(template.get("PATH")):
            raise ValidationError("A parameter cannot fill PATH, which chooses the program.")

    @classmethod
    def quote_parameter(cls, field: str, value: str) -> str:
        """A parameter's value as it is written into that field."""
        return value

    @property
    def key(self) -> str:
        """Jobs with one key never overlap."""
        raise NotImplementedError

    @property
    def code_source(self) -> tuple[str, str] | None:
        """The kind and name of the configuration that says where its files are."""
        return None

    @property
    def planning_kind(self) -> str | None:
        """If it only ever applies a saved plan, the kind of job that makes one."""
        return None

    @property
    def needs_plan(self) -> bool:
        """It always needs an approved plan, even without require_approval."""
        return self.planning_kind is not None

    @property
    def is_dry_run(self) -> bool:
        """It changes nothing, and reports drift."""
        return False

    def describe(self) -> str:
        """What will run, for the person who must approve it."""
        raise NotImplementedError

    def describe_folder(self) -> str:
        """Where it runs, when no workspace or project says."""
        return "(unknown)"

    def describe_planning(self) -> str:
        """What runs when it has no plan yet."""
        raise NotImplementedError

    def describe_plan(self, result: Result) -> str:
        raise NotImplementedError

    def warning_about(self, result: Result) -> str | None:
        """What the plan would destroy, which is shown before anything else."""
        return None

    def plan_job_in(self, drift_labels: Mapping[str, str]) -> int | None:
        """The job behind a drift alert, if this action can apply the plan that it saved."""
        return None

    def drift_in(self, result: Result, schedule: str | None) -> Drift | None:
        """What a run that changed nothing found. None if it says nothing about drift."""
        return None

    def for_target(self, target: Target) -> Self:
        raise ValidationError(f"A {self.kind} action cannot have targets. Remove them.")

    def check_complete(self, *, is_for_rule: bool) -> None:
        """Raise ValidationError if it lacks something that only a rule's targets could supply."""


def first_few(names: list[str]) -> str:
    return ", ".join(names[:NAMED_IN_SUMMARY]) + (", …" if names[NAMED_IN_SUMMARY:] else "")


def read_target(target: Target | None, name: str, field: fields.Field[Any]) -> Any:
    if isinstance(target, dict) and target.keys() == {name}:
        target = target[name]
    if target is None:
        raise ValidationError(f"Give its {name}.")
    return field.deserialize(target)
