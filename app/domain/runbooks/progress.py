"""What the steps that have ended mean for the next step, and for the run."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from app.domain.events.model import Event
from app.domain.expressions.conditions import for_acting, result_of
from app.domain.expressions.expression import Errored
from app.domain.jobs.states import FAILURES, JobState
from app.domain.runbooks.model import Runbook
from app.domain.runbooks.parameters import DoesNotFit
from app.domain.runbooks.run import PlannedStep, StepState

ALERT_ENDED = "its alert ended"
STEP_EDITED = "it was changed or removed during the run"

_IN_WORDS: dict[str, str] = {
    JobState.FAILED: "failed",
    JobState.TIMED_OUT: "timed out",
    JobState.INTERRUPTED: "was interrupted",
    JobState.CANCELLED: "was cancelled",
}


class Ended(NamedTuple):
    """How a step ended."""

    state: str
    reason: str | None = None
    job_id: int | None = None


def why_skipped(step: PlannedStep, ended: Mapping[str, Ended]) -> str | None:
    """`ended` has the earlier steps, by name and in order."""
    if step.on_failure_of is not None:
        has_failed = ended[step.on_failure_of].state in FAILURES
        return None if has_failed else f"step {step.on_failure_of} did not fail"
    stopped_by = (name for name, one in ended.items() if one.state in _IN_WORDS)
    if step.always or (name := next(stopped_by, None)) is None:
        return None
    return f"step {name} {_IN_WORDS[ended[name].state]}"


def why_condition_fails(step: PlannedStep, event: Event) -> str | None:
    result = result_of(for_acting(step.when), event) if step.when else True
    if isinstance(result, Errored):
        return f"its condition does not match, because {result.reason}"
    return None if result else "its condition does not match"


def why_edited(step: PlannedStep, runbook: Runbook | None, event: Event) -> str | None:
    """None if the runbook, as it is now, has exactly this step for the event that began the run."""
    try:
        return None if runbook and step in runbook.plan_for(event).steps else STEP_EDITED
    except DoesNotFit:
        return STEP_EDITED


def outcome_of(
    steps: Sequence[PlannedStep], ended: Mapping[str, Ended], stop_reason: str | None
) -> tuple[JobState, str | None]:
    """The state and the error of a run whose steps have all ended."""
    for name, one in ended.items():
        if one.state in FAILURES:
            return JobState.FAILED, f"step {name} {_IN_WORDS[one.state]}: {one.reason}"
        if one.reason == STEP_EDITED:
            # What the earlier steps did is not tidied up, so someone must be told.
            return JobState.FAILED, f"step {name} did not run: {STEP_EDITED}"
    for name, one in ended.items():
        if stop_reason is not None and one.reason == stop_reason:
            return JobState.CANCELLED, f"stopped at step {name}: {stop_reason}"
        if one.state == JobState.CANCELLED:
            return JobState.CANCELLED, f"stopped at step {name}: {one.reason}"
    work = (ended[step.name] for step in steps if not step.always)
    has_run_a_job = any(one.job_id and one.state != StepState.SKIPPED for one in work)
    if not has_run_a_job and any(one.reason == ALERT_ENDED for one in ended.values()):
        # It must not count as a fix that worked.
        return JobState.CANCELLED, f"stopped before it tried a fix: {ALERT_ENDED}"
    return JobState.SUCCEEDED, None
