"""What follows from a run's changes of state."""

from dataclasses import dataclass
from enum import StrEnum

import structlog

from app.domain.runbooks.run import PlannedStep
from app.store.runtime import UnitOfWork
from app.store.tables.jobs import JobRow

log = structlog.get_logger()


class Happening(StrEnum):
    STEP_ENDED = "step_ended"
    AWAITS_APPROVAL = "awaits_approval"
    # The start gate keeps the run, or its next step, waiting.
    WITHHELD = "withheld"
    RUN_ENDED = "run_ended"


@dataclass(frozen=True, kw_only=True)
class RunChange:
    what: Happening
    # The new state of the step, or else of the run: a JobState or a StepState.
    state: str
    reason: str | None = None
    # None if the change is about the whole run.
    step: PlannedStep | None = None
    # The step's job. A wait and a skipped step have none.
    job_id: int | None = None


def on_change(work: UnitOfWork, run: JobRow, change: RunChange) -> None:
    """Called in the transaction that records the change, which holds the lock of the alert."""
    step = change.step and change.step.name
    log.info("run changed", run_id=run.id, what=change.what, step=step, state=change.state)
