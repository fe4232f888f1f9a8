"""Jobs, their output, their saved plans, the runs of runbooks, and the pause."""

from datetime import datetime, timedelta
from typing import Any, Protocol, TypedDict

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    Interval,
    LargeBinary,
    Sequence,
    Table,
    Text,
    text,
)

from app.domain.jobs.model import StateVersion
from app.store.db import Timestamp, metadata

job_ids = Sequence("job_ids", metadata=metadata)

# The jobs that the pipeline must know of when it decides their alert's next event.
BEARS_ON_ALERT = "finished_at IS NULL OR bar IS NOT NULL OR verification = 'pending'"

jobs = Table(
    "jobs",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    # What it does.
    Column("kind", Text, nullable=False),
    Column("action", JSON, nullable=False),
    Column("key", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("plan_job_id", BigInteger),
    Column("is_gated", Boolean, nullable=False),
    Column("approval_ttl", Interval, nullable=False),
    Column("verify_within", Interval),
    # Who started it.
    Column("rule", Text),
    Column("schedule", Text),
    Column("person", Text),
    Column("alert_id", BigInteger),
    Column("alert_key", Text(collation="C")),
    Column("event_id", BigInteger),
    Column("event", JSON(none_as_null=True)),
    Column("cooldown_account", Text(collation="C")),
    Column("recheck_of", BigInteger),
    Column("run_id", BigInteger),
    Column("step", Text),
    # Why it has not started: the current reason, and the earlier ones.
    Column("waiting_reason", Text),
    Column("refusals", JSON, nullable=False, server_default="[]"),
    # Its run.
    Column("state", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("started_at", Timestamp),
    Column("finished_at", Timestamp),
    Column("worker", Text),
    Column("lease_token", Text),
    Column("leased_until", Timestamp),
    # True from its start until its processes are known to be dead.
    Column("holds_key", Boolean, nullable=False, server_default="false"),
    Column("cancelled_by", Text),
    # Why a running job was asked to stop. It becomes the `error` once the job has stopped.
    Column("cancel_reason", Text),
    # Its outcome.
    Column("exit_code", Integer),
    Column("error", Text),
    Column("commit", Text),
    Column("result", JSON(none_as_null=True)),
    Column("state_version", JSON(none_as_null=True)),
    # The job that waits to apply the plan that this one made for it.
    Column("apply_job_id", BigInteger),
    # Why its rule starts no more jobs for its alert.
    Column("bar", Text),
    Column("verification", Text),
    Column("verified_at", Timestamp),
    # Cleared in the transaction that raises its drift or failure event.
    Column("is_unreported", Boolean, nullable=False, server_default="false"),
    CheckConstraint(
        "kind <> 'tofu-apply' OR (is_gated AND plan_job_id IS NOT NULL)", name="applies_are_gated"
    ),
    Index("jobs_one_per_key", "key", unique=True, postgresql_where=text("holds_key")),
    Index("jobs_by_state", "state", "id"),
    Index("jobs_by_rule", "rule", "id"),
    Index("jobs_by_schedule", "schedule", "state", "finished_at"),
    Index("jobs_by_cooldown", "cooldown_account", "id"),
    Index("jobs_by_key", "key", "id"),
    Index("jobs_by_alert", "alert_id"),
    Index("jobs_by_plan", "plan_job_id", postgresql_where=text("plan_job_id IS NOT NULL")),
    Index("jobs_by_run", "run_id", "id", postgresql_where=text("run_id IS NOT NULL")),
    Index("jobs_bearing_on_alert", "alert_key", postgresql_where=text(BEARS_ON_ALERT)),
    Index("jobs_unreported", "id", postgresql_where=text("is_unreported")),
)

# An action, an event or a result. Its keys depend on its kind.
StoredJson = dict[str, Any]


class StoredRefusal(TypedDict):
    at: str
    condition: str
    reason: str


class JobRow(Protocol):
    """The columns of `jobs` that are read from a whole row."""

    id: int
    kind: str
    action: StoredJson
    key: str
    plan_job_id: int | None
    rule: str | None
    schedule: str | None
    alert_id: int | None
    event_id: int | None
    recheck_of: int | None
    run_id: int | None
    step: str | None
    waiting_reason: str | None
    refusals: list[StoredRefusal]
    state: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    worker: str | None
    holds_key: bool
    cancelled_by: str | None
    cancel_reason: str | None
    exit_code: int | None
    error: str | None
    commit: str | None
    result: StoredJson | None
    apply_job_id: int | None
    verification: str | None
    verified_at: datetime | None
    revision: int
    is_gated: bool
    approval_ttl: timedelta
    verify_within: timedelta | None
    person: str | None
    alert_key: str | None
    event: StoredJson | None
    cooldown_account: str | None
    lease_token: str | None
    state_version: StateVersion | None
    # Why its rule starts no more jobs for its alert.
    bar: str | None
    is_unreported: bool


job_output = Table(
    "job_output",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    # In characters from the start of the output.
    Column("position", BigInteger, primary_key=True),
    Column("text", Text, nullable=False),
)

plans = Table(
    "plans",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# A row for each job of the kind `runbook`. The job has the run's state, and what it will do.
runs = Table(
    "runs",
    metadata,
    Column("id", BigInteger, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("runbook", Text, nullable=False),
    # True until its end has been recorded on its steps.
    Column("is_open", Boolean, nullable=False, server_default="true"),
    # Why it is not moving, as last reported.
    Column("held_up_by", Text),
    Index("runs_by_runbook", "runbook", "id"),
    Index("runs_open", "id", postgresql_where=text("is_open")),
)

# A row for each step whose turn has come. The key is what stops a step from starting twice.
run_steps = Table(
    "run_steps",
    metadata,
    Column("run_id", BigInteger, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("job_id", BigInteger),
    Column("reached_at", Timestamp, nullable=False),
    Column("finished_at", Timestamp),
)


class StepRow(Protocol):
    name: str
    state: str
    reason: str | None
    job_id: int | None
    reached_at: datetime
    finished_at: datetime | None


# At most one row. It stays after the pause has ended.
job_pause = Table(
    "job_pause",
    metadata,
    Column("is_only_row", Boolean, CheckConstraint("is_only_row"), primary_key=True),
    Column("until", Timestamp, nullable=False),
    Column("paused_by", Text, nullable=False),
    Column("reason", Text, nullable=False),
)


approvals = Table(
    "approvals",
    metadata,
    Column("id", BigInteger, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("state", Text, nullable=False),
    Column("salt", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("expires_at", Timestamp, nullable=False),
    # Null once the reminder has been sent.
    Column("remind_at", Timestamp),
    Column("decided_at", Timestamp),
    Column("decided_by", Text),
    Column("reason", Text),
    # The API has no tools, so it asks a job worker to read the workspace's state or the commit.
    Column("readings_asked", Integer, nullable=False, server_default="0"),
    Column("readings_done", Integer, nullable=False, server_default="0"),
    Column("state_version", JSON(none_as_null=True)),
    Index("approvals_by_state", "state", "id"),
)


class ApprovalRow(Protocol):
    id: int
    state: str
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    reason: str | None
    salt: str
    state_version: StateVersion | None


# A row for each enabled schedule.
schedule_times = Table(
    "schedule_times",
    metadata,
    Column("name", Text, primary_key=True),
    Column("due_at", Timestamp, nullable=False),
    # What `due_at` was worked out from.
    Column("timing", Text, nullable=False),
    Column("timed_since", Timestamp, nullable=False),
)
