"""The types of the rows that services pass around. Each lists the columns that are read."""

from datetime import datetime, timedelta
from typing import Any, NotRequired, Protocol, TypedDict
from uuid import UUID


class FailedAttempt(TypedDict):
    at: str
    error: str


class GuardrailAnswer(TypedDict):
    name: str
    passed: bool
    reason: str
    lifts_at: NotRequired[str]


class StoredDecision(TypedDict):
    """A `Decision`, as JSON."""

    rule: str
    mode: str
    action: str
    matched: bool
    error: str | None
    outcome: str | None
    reason: str
    guardrails: list[GuardrailAnswer]
    job_id: NotRequired[int | None]


class AlertRow(Protocol):
    """A row of `WHOLE_ALERTS`."""

    id: int
    key: str
    source: str
    name: str
    host: str
    severity: str
    state: str
    started_at: datetime
    fired_at: datetime
    last_seen_at: datetime
    repeats: int
    expires_at: datetime | None
    resolved_at: datetime | None
    ending: str | None
    supersedes: int | None
    flap_id: int | None
    flapping_until: datetime | None
    first_acknowledged_at: datetime | None
    recovery: str | None
    owed_at: datetime | None
    escalate_at: datetime | None
    inhibited_by: int | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    acknowledged_note: str | None
    told: dict[str, int]
    hold: dict[str, Any] | None
    evidence: list[dict[str, Any]] | None
    body: dict[str, Any]


class StoredEventRow(Protocol):
    id: int
    key: str
    received_at: datetime
    cause: str
    outcome: str
    reason: str
    alert_id: int | None
    anchor_id: int | None
    raw_id: str | None
    revision: int
    source: str
    body: dict[str, Any]
    decisions: list[StoredDecision] | None


class DeliveryRow(Protocol):
    id: int
    channel: str
    kind: str
    key: str
    state: str
    recipient: str
    address: str | None
    page_id: int | None
    urgency: int
    unreached_at: datetime | None
    is_summarised: bool
    message_id: str | None
    alert_id: int | None
    event_id: int | None
    job_id: int | None
    note: str | None
    group_key: str | None
    group_size: int | None
    attempts: int
    last_error: str | None
    failures: list[FailedAttempt] | None
    created_at: datetime
    queued_at: datetime
    not_before: datetime
    last_attempt_at: datetime | None
    finished_at: datetime | None
    is_plain: bool
    held_until: datetime | None


class SilenceRow(Protocol):
    id: int
    matchers: list[dict[str, str]]
    comment: str
    starts_at: datetime
    expires_at: datetime
    created_by: str
    window: str | None
    ended_by: str | None
    swallowed: int
    uuid: UUID
    updated_at: datetime | None
    on_behalf_of: str | None
    annotations: dict[str, str] | None
    episodes: dict[str, str] | None


class UserRow(Protocol):
    id: int
    name: str
    role: str
    created_at: datetime
    created_by: str
    signed_in_at: datetime | None
    password_hash: str | None
    subject: str | None


class TokenRow(Protocol):
    id: int
    name: str
    role: str
    created_at: datetime
    created_by: str


class SweepRow(Protocol):
    name: str
    epoch: int
    started_at: datetime
    finished_at: datetime
    problem: str | None
    worker: str
    interval: timedelta


class WorkerRow(Protocol):
    host: str
    process: str
    queues: list[str]
    seen_at: datetime
    revision: int | None
    lacks: list[list[str]]
