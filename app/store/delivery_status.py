"""A message's delivery status as people see it, read from its outbox row."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Protocol, TypedDict

from sqlalchemy import case, select

from app.domain.events.model import Cause, Outcome
from app.domain.messages.model import FIRING_KINDS, DeliveryKind, DeliveryState, Urgency
from app.store.approval_status import current_reasons
from app.store.db import NOW, Transaction
from app.store.rows import DeliveryRow, FailedAttempt, StoredDecision
from app.store.tables.outbox import channel_health, deliveries

# How a stored reason names its channels. Older events have the second wording.
_NAMED_CHANNELS = re.compile(r"(already )?(?:queued for|sent to) ([\w.-]+(?:, [\w.-]+)*)$")


_OF_CHANNEL = channel_health.c.channel == deliveries.c.channel
_PAUSE = select(channel_health.c.paused_until).where(
    _OF_CHANNEL, channel_health.c.paused_until > NOW
)
_IS_WAITING = deliveries.c.turn.is_not(None)
DELIVERIES = select(
    deliveries,
    case((_IS_WAITING, _PAUSE.scalar_subquery())).label("channel_paused_until"),
    (deliveries.c.held_until > NOW).label("is_held"),
)


class Status(StrEnum):
    DELIVERED = "delivered"
    # The service took it, and then reported that the person did not get it.
    NOT_RECEIVED = "not received"
    QUEUED = "queued"
    FAILING = "failing"
    GAVE_UP = "gave up"
    WITHDRAWN = "withdrawn"


class DeliveryStatusRow(DeliveryRow, Protocol):
    """A row of `DELIVERIES`."""

    channel_paused_until: datetime | None
    is_held: bool | None


class DeliveryView(TypedDict):
    id: int
    channel: str
    kind: str
    key: str
    state: str
    recipient: str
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
    status: Status
    detail: str | None


class EventReason(TypedDict):
    """The part of an event's view that `update_reasons` uses."""

    id: int
    alert_id: int | None
    cause: str
    outcome: str
    reason: str
    decisions: list[StoredDecision]


_PHRASES = {
    Status.DELIVERED: "delivered to",
    Status.NOT_RECEIVED: "not received through",
    Status.QUEUED: "queued for",
    Status.FAILING: "failing at",
    Status.GAVE_UP: "gave up on",
    Status.WITHDRAWN: "withdrawn from",
}
_STATUS_OF_FINISHED: dict[str, Status] = {
    DeliveryState.DELIVERED: Status.DELIVERED,
    DeliveryState.ABANDONED: Status.GAVE_UP,
    DeliveryState.DROPPED: Status.WITHDRAWN,
}


def status_of(row: DeliveryStatusRow) -> Status:
    is_late_failure = row.unreached_at and row.finished_at and row.finished_at <= row.unreached_at
    if row.state == DeliveryState.DELIVERED and is_late_failure:
        return Status.NOT_RECEIVED
    has_failed = row.attempts or row.unreached_at
    return _STATUS_OF_FINISHED.get(row.state) or (Status.FAILING if has_failed else Status.QUEUED)


def detail_of(row: DeliveryStatusRow) -> str | None:
    """Why the message has its status, or how it was sent."""
    if row.is_held and row.state == DeliveryState.PENDING:
        return f"held for a runbook, until {row.held_until:%H:%M:%S} UTC at the latest"
    if (until := row.channel_paused_until) is not None:
        wait = f"the receiver asked for a wait until {until:%H:%M:%S} UTC"
        if (row.kind, row.urgency) == (DeliveryKind.FIRED, Urgency.TOP):
            wait += ", but criticals are tried once a minute"
        return f"{row.last_error}; {wait}" if row.attempts else wait
    if status_of(row) not in (Status.DELIVERED, Status.QUEUED):
        return str(row.last_error)
    if row.is_summarised:
        return "counted in a summary, because of the service's rate limit"
    return "as a plain message, because the usual one was refused" if row.is_plain else None


def present_delivery(row: DeliveryStatusRow) -> DeliveryView:
    return {
        "id": row.id,
        "channel": row.channel,
        "kind": row.kind,
        "key": row.key,
        "state": row.state,
        "recipient": row.recipient,
        "is_summarised": row.is_summarised,
        "message_id": row.message_id,
        "alert_id": row.alert_id,
        "event_id": row.event_id,
        "job_id": row.job_id,
        "note": row.note,
        "group_key": row.group_key,
        "group_size": row.group_size,
        "attempts": row.attempts,
        "last_error": row.last_error,
        "failures": row.failures,
        "created_at": row.created_at,
        "queued_at": row.queued_at,
        "not_before": row.not_before,
        "last_attempt_at": row.last_attempt_at,
        "finished_at": row.finished_at,
        "status": status_of(row),
        "detail": detail_of(row),
    }


def deliveries_of(
    tx: Transaction, alert_ids: Iterable[int | None]
) -> dict[int | None, list[DeliveryStatusRow]]:
    """By alert, oldest first."""
    by_alert: dict[int | None, list[DeliveryStatusRow]] = defaultdict(list)
    if wanted := set(filter(None, alert_ids)):
        rows = tx.execute(DELIVERIES.where(deliveries.c.alert_id.in_(wanted)))
        for row in sorted(rows, key=lambda row: row.id):
            by_alert[row.alert_id].append(row)
    return by_alert


def firing_deliveries(rows: Sequence[DeliveryStatusRow]) -> list[DeliveryStatusRow]:
    """For each channel, the row that best shows whether it was notified that the alert fires."""
    best: dict[tuple[str, str], DeliveryStatusRow] = {}
    for row in rows:
        known = best.get((row.channel, row.recipient))
        is_delivered_firing = row.kind in FIRING_KINDS and row.state == DeliveryState.DELIVERED
        if row.kind == DeliveryKind.FIRED or (
            is_delivered_firing and (known is None or known.state != DeliveryState.DELIVERED)
        ):
            best[row.channel, row.recipient] = row
    return [best[address] for address in sorted(best)]


def update_reasons(tx: Transaction, events: Sequence[EventReason]) -> None:
    """A reason is written when its messages are queued. This adds their current status."""
    _update_approvals(tx, events)
    naming = [
        (event, match)
        for event in events
        # An acknowledgement's reason ends with a person's own words.
        if event["cause"] != Cause.ACKNOWLEDGED
        and (match := _NAMED_CHANNELS.search(event["reason"]))
    ]
    by_alert = deliveries_of(tx, (event["alert_id"] for event, _ in naming))
    for event, match in naming:
        rows = by_alert.get(event["alert_id"], [])
        if match[1]:
            rows = firing_deliveries([row for row in rows if (row.event_id or 0) <= event["id"]])
        else:
            rows = [row for row in rows if row.event_id == event["id"]]
        if rows:
            words = _in_words(rows)
            is_on_track = words.startswith((_PHRASES[Status.DELIVERED], _PHRASES[Status.QUEUED]))
            already = match[1] if match[1] and is_on_track else ""
            event["reason"] = f"{event['reason'][: match.start()]}{already}{words}"


def _update_approvals(tx: Transaction, events: Sequence[EventReason]) -> None:
    waiting: list[EventReason | StoredDecision] = []
    for event in events:
        if event["outcome"] == Outcome.AWAITING_APPROVAL:
            waiting += [event, *event["decisions"]]
    reasons = current_reasons(tx, [one["reason"] for one in waiting])
    for one, reason in zip(waiting, reasons, strict=True):
        one["reason"] = reason


def _in_words(rows: Sequence[DeliveryStatusRow]) -> str:
    places = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.channel, row.recipient)):
        place = f"{row.channel} for {row.recipient}" if row.recipient else row.channel
        detail = detail_of(row)
        places[status_of(row)].append(f"{place} ({detail})" if detail else place)
    return "; ".join(
        f"{phrase} {', '.join(places[status])}"
        for status, phrase in _PHRASES.items()
        if status in places
    )
