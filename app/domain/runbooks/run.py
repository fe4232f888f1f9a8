"""A run of a runbook. It is a job, so that a rule's guardrails apply to it as to any other."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, ClassVar

from marshmallow import fields

from app.base.fields import Choice, ModelSchema, Name, VariantField, Variants, fields_of
from app.domain.jobs.action import JobAction
from app.domain.jobs.kinds import JOB_KINDS
from app.domain.jobs.kinds.shell import Shell
from app.domain.matching.fields import digest_of_values
from app.domain.runbooks.steps import STEP_ACTIONS, StepOptions
from app.domain.runbooks.wait import Wait

RUNBOOK = "runbook"


class StepState(StrEnum):
    """The states of a step beside those of its job, which are in JobState."""

    PENDING = "pending"
    WAITING = "waiting"
    SKIPPED = "skipped"


@dataclass(frozen=True, kw_only=True)
class RunbookCall(JobAction):
    """A rule's action."""

    kind: Annotated[str, Choice([RUNBOOK])]
    runbook: Annotated[str, Name()]

    def describe(self) -> str:
        return f"runbook {self.runbook}"


class RunbookCallSchema(ModelSchema):
    model: ClassVar[type[RunbookCall]] = RunbookCall

    class Meta:
        # Each step has its own timeout and variables.
        exclude = tuple(fields_of(JobAction))


@dataclass(frozen=True, kw_only=True)
class PlannedStep(StepOptions):
    """A step with its parameters filled in."""

    action: Annotated[JobAction | Wait, VariantField(STEP_ACTIONS)]
    on_failure_of: Annotated[str | None, Name()] = None

    def describe(self) -> str:
        notes = [
            self.on_failure_of and f"if {self.on_failure_of} fails",
            self.when and f"when {self.when}",
            self.always and "always",
            self.require_approval and "after its own approval",
        ]
        noted = ", ".join(note for note in notes if note)
        return f"{self.name}{f' ({noted})' if noted else ''}: {self._command}"

    @property
    def _command(self) -> str:
        """With its variables and its folder, which an approval of the whole run covers too."""
        action = self.action
        if isinstance(action, Wait):
            return action.describe()
        variables = [f"{name}={shlex.quote(value)}" for name, value in action.env.items()]
        variables += [f"{name}=(the secret {ref})" for name, ref in action.secret_env.items()]
        folder = [f"(in {action.cwd})"] if isinstance(action, Shell) and action.cwd else []
        return " ".join([*variables, action.describe(), *folder])


class PlannedStepSchema(ModelSchema):
    model = PlannedStep


@dataclass(frozen=True, kw_only=True)
class RunPlan(RunbookCall):
    """The action of a run's job: everything that it may do, fixed when the run is made."""

    params: Annotated[Mapping[str, str], fields.Dict(fields.String(), fields.String())]
    # The on_failure steps come straight after the step that they belong to.
    steps: Annotated[Sequence[PlannedStep], fields.List(fields.Nested(PlannedStepSchema))]

    @property
    def key(self) -> str:
        return f"runbook:{self.runbook}/{digest_of_values([dict(self.params)])[:16]}"

    @property
    def call(self) -> RunbookCall:
        return RunbookCall(kind=self.kind, runbook=self.runbook)

    @property
    def title(self) -> str:
        values = " ".join(f"{name}={value}" for name, value in self.params.items())
        return f"runbook {self.runbook}{f' for {values}' if values else ''}"

    @property
    def main_steps(self) -> list[PlannedStep]:
        """Those that do its work: not its waits, nor the steps that tidy up."""
        jobs = (step for step in self.steps if isinstance(step.action, JobAction))
        return [step for step in jobs if not (step.always or step.on_failure_of)]

    def step_named(self, name: str | None) -> PlannedStep:
        return next(step for step in self.steps if step.name == name)

    def describe(self) -> str:
        return "\n".join([self.title, *(step.describe() for step in self.steps)])

    def describe_folder(self) -> str:
        return "an empty folder, unless a step names its own place"


class RunPlanSchema(RunbookCallSchema):
    model = RunPlan


# The action of any stored job. Only Tocsin writes a RunPlan, so no request accepts one.
STORED_ACTIONS = Variants({**JOB_KINDS, RUNBOOK: RunPlanSchema})
