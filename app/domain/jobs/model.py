"""A new job, the pipeline's summary of an existing one, and the pause."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypedDict

import msgspec

from app.base.clock import format_moment
from app.domain.jobs.action import JobAction
from app.domain.jobs.states import UNFINISHED, UNSTARTED, JobState, Verification

APPROVAL_TTL = timedelta(minutes=30)
DRIFT_APPROVAL_TTL = timedelta(hours=24)

# The labels that an alert about a job sets itself. It inherits the rest from the job's alert.
JOB_LABELS = {
    "job_id",
    "job_kind",
    "job_state",
    "rule",
    "schedule",
    "runbook",
    "workspace",
    "project",
}


class StateVersion(TypedDict):
    """Identifies one version of an OpenTofu state."""

    serial: int
    lineage: str


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Who started a job, and why. A rerun has `person` and the other fields of the first job."""

    rule: str | None = None
    schedule: str | None = None
    person: str | None = None
    alert_id: int | None = None
    # Set if the job must be cancelled when its alert ends.
    alert_key: str | None = None
    event_id: int | None = None
    event: Any = None
    # Which cooldown of its rule it started.
    cooldown_account: str | None = None
    # For a dry run that checks a fix: the id of the fix.
    recheck_of: int | None = None
    # For a step of a runbook: the job that is its run, and the step's name.
    run_id: int | None = None
    step: str | None = None


@dataclass(frozen=True, kw_only=True)
class NewJob:
    id: int
    action: JobAction
    origin: Origin
    revision: int
    require_approval: bool = False
    approval_ttl: timedelta = APPROVAL_TTL
    verify_within: timedelta | None = None
    # The job whose saved plan an apply applies.
    plan_job_id: int | None = None

    @property
    def plans_first(self) -> bool:
        """An apply without a plan only plans. A second job then applies, after an approval."""
        return self.action.needs_plan and self.plan_job_id is None

    @property
    def kind(self) -> str:
        return (self.plans_first and self.action.planning_kind) or self.action.kind

    @property
    def is_gated(self) -> bool:
        return (self.require_approval or self.action.needs_plan) and not self.plans_first

    @property
    def state(self) -> JobState:
        # Never queued first: a job that is queued for even an instant can be claimed.
        return JobState.AWAITING_APPROVAL if self.is_gated else JobState.QUEUED


class JobSummary(msgspec.Struct, kw_only=True, gc=False):
    """A rule's job that affects how its alert's next event is decided."""

    id: int
    alert_key: str
    alert_id: int
    # None for a run that a person started outside any rule.
    rule: str | None
    state: JobState
    verification: Verification | None = None
    # Why its rule starts no more jobs for this alert.
    retry_blocked_reason: str | None = msgspec.field(default=None, name="bar")
    # Set if it has, or had, an approval.
    expires_at: datetime | None = None
    # Who ran it again.
    person: str | None = None
    # False for a job that was cancelled before it ran.
    has_started: bool = False

    @property
    def is_up_to_a_person(self) -> bool:
        """It needs someone's approval, or someone asked for it."""
        return self.expires_at is not None or self.person is not None

    @property
    def is_unstarted(self) -> bool:
        return self.state in UNSTARTED

    def will_never_start(self, now: datetime) -> bool:
        has_expired = self.is_unstarted and self.expires_at is not None and self.expires_at <= now
        return has_expired or (self.state is JobState.CANCELLED and not self.has_started)

    @property
    def is_under_way(self) -> bool:
        return self.state in UNFINISHED or self.verification is Verification.PENDING


@dataclass(frozen=True)
class Pause:
    """While it lasts, no job starts unless a person asked for it."""

    until: datetime
    paused_by: str
    reason: str

    def describe(self, now: datetime) -> str:
        why = f": {self.reason}" if self.reason else ""
        return f"{self.paused_by} paused jobs until {format_moment(self.until, now)} UTC{why}"
