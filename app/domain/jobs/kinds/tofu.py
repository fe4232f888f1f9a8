"""An OpenTofu plan, or the apply of a plan that was saved and approved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from app.base.fields import Choice, ModelSchema, Name
from app.domain.jobs.action import Drift, JobAction, Result, first_few
from app.domain.jobs.code_sources import WORKSPACE

PLAN, APPLY = "tofu-plan", "tofu-apply"

# The actions in a plan that lose a resource, each with its verb.
DESTRUCTIVE = {"delete": "destroys", "replace": "replaces"}


@dataclass(frozen=True, kw_only=True)
class Tofu(JobAction):
    kind: Annotated[str, Choice([PLAN, APPLY])]
    workspace: Annotated[str, Name()]

    @property
    def key(self) -> str:
        return f"tofu:{self.workspace}"

    @property
    def code_source(self) -> tuple[str, str]:
        return WORKSPACE, self.workspace

    @property
    def planning_kind(self) -> str | None:
        return PLAN if self.kind == APPLY else None

    @property
    def is_dry_run(self) -> bool:
        return self.kind == PLAN

    def describe(self) -> str:
        return f"{'apply the saved plan to' if self.needs_plan else 'plan'} {self.workspace}"

    def describe_planning(self) -> str:
        return f"plan {self.workspace}, for an apply that needs an approval"

    def describe_plan(self, result: Result) -> str:
        return _describe_counts(result)

    def warning_about(self, result: Result) -> str | None:
        # Plans that an earlier release stored have only their list of resources.
        counts = result.get("destructive") or count_destructive(result["resources"])
        losses = [
            f"{verb} {counts[action]} resource{'' if counts[action] == 1 else 's'}"
            for action, verb in DESTRUCTIVE.items()
            if counts[action]
        ]
        return f"This plan {' and '.join(losses)}." if losses else None

    def plan_job_in(self, drift_labels: Mapping[str, str]) -> int | None:
        is_its_drift = self.needs_plan and drift_labels.get("workspace") == self.workspace
        return int(drift_labels["job_id"]) if is_its_drift else None

    def drift_in(self, result: Result, schedule: str | None) -> Drift | None:
        # A plan made for an apply already has its approval, and must not trigger a second.
        if self.needs_plan and result["has_changes"]:
            return None
        changed = [f"{change['address']} ({change['action']})" for change in result["resources"]]
        summary = f"{self.workspace} has drifted: {_describe_counts(result)}. {first_few(changed)}"
        return Drift(
            alert_name="TofuDrift",
            subject=self.workspace,
            summary=f"{self.warning_about(result) or ''} {summary}".strip(),
            labels={name: str(count) for name, count in result["counts"].items()},
            annotations={"resources": "\n".join(changed)} if changed else {},
        )


class TofuSchema(ModelSchema):
    model = Tofu


def count_destructive(changes: Sequence[Mapping[str, str]]) -> dict[str, int]:
    return {action: sum(one["action"] == action for one in changes) for action in DESTRUCTIVE}


def _describe_counts(result: Result) -> str:
    """A plan's counts in words: `1 to add, 2 to remove`."""
    counts = [f"{count} to {verb}" for verb, count in result["counts"].items() if count]
    return ", ".join(counts) or "only outputs or addresses change"
