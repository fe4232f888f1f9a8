"""The only statements that change a job's state."""

from sqlalchemy import Update, update

from app.domain.jobs.states import FAILURES, TRANSITIONS, JobState
from app.store.db import NOW
from app.store.tables.jobs import jobs


def move_jobs(*sources: JobState, to: JobState) -> Update:
    """It changes only jobs that are still in one of those states, so concurrent moves are safe."""
    for source in sources:
        if to not in TRANSITIONS.get(source, ()):
            raise ValueError(f"A job cannot go from {source} to {to}.")
    return update(jobs).where(jobs.c.state.in_(sources)).values(state=to, waiting_reason=None)


def end_jobs(source: JobState, ending: JobState, error: str | None) -> Update:
    """Any ending but success stops the job's rule from trying again for that alert."""
    retry_blocked_reasons = {
        JobState.FAILED: "failed",
        JobState.TIMED_OUT: "timed out",
        JobState.INTERRUPTED: "was interrupted",
        JobState.CANCELLED: f"was {error}",
    }
    return move_jobs(source, to=ending).values(
        error=error,
        finished_at=NOW,
        leased_until=None,
        bar=retry_blocked_reasons.get(ending),
        is_unreported=ending is JobState.SUCCEEDED or ending in FAILURES,
    )
