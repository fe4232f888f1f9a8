"""The states of a job, and the ways that running one can end early."""

from enum import StrEnum


class JobState(StrEnum):
    AWAITING_APPROVAL = "awaiting_approval"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"


class Verification(StrEnum):
    PENDING = "pending"
    WORKED = "worked"
    FAILED = "failed"


# The allowed changes of state. None leads back, so a job starts at most once.
TRANSITIONS = {
    JobState.AWAITING_APPROVAL: {JobState.QUEUED, JobState.CANCELLED, JobState.INTERRUPTED},
    JobState.QUEUED: {JobState.RUNNING, JobState.CANCELLED},
    JobState.RUNNING: {
        JobState.SUCCEEDED,
        JobState.FAILED,
        JobState.TIMED_OUT,
        JobState.CANCELLED,
        JobState.INTERRUPTED,
    },
}

UNSTARTED = (JobState.AWAITING_APPROVAL, JobState.QUEUED)
UNFINISHED = (*UNSTARTED, JobState.RUNNING)
FAILURES = (JobState.FAILED, JobState.TIMED_OUT, JobState.INTERRUPTED)


class JobEnded(Exception):
    """The job cannot continue. The message is shown as its error."""

    def __init__(self, message: str, state: JobState = JobState.FAILED) -> None:
        super().__init__(message)
        self.state = state
