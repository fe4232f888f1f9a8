"""A message that is owed to a channel, from queueing to the result of an attempt."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from app.events.model import Event


class DeliveryKind(StrEnum):
    FIRED = "fired"
    RESOLVED = "resolved"
    APPROVAL = "approval"
    TEST = "test"


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    # Given up after the retry window. It can be replayed.
    ABANDONED = "abandoned"
    # No longer wanted: its channel is gone, or newer news has overtaken it.
    DROPPED = "dropped"


class NewDelivery(msgspec.Struct, omit_defaults=True, gc=False):
    channel: str
    kind: DeliveryKind
    # Rows with one channel and key are sent strictly in order.
    key: str
    alert_id: int | None = None
    event_id: int | None = None
    job_id: int | None = None
    # Rows with one channel and group key may be rendered as one message.
    group_key: str | None = None
    not_before: datetime | None = None


class ApprovalNotice(msgspec.Struct, array_like=True, gc=False):
    """A count and a deadline. It may show on a lock screen, so it names nothing."""

    id: int
    salt: str
    expires_at: datetime
    # How many approvals are waiting, this one included.
    pending: int


class Message(msgspec.Struct, array_like=True, gc=False):
    """A leased row, with what a channel needs in order to render it."""

    id: int
    channel: str
    kind: DeliveryKind
    attempts: int
    queued_at: datetime
    event_id: int | None
    alert_id: int | None
    started_at: datetime | None
    fired_at: datetime | None
    resolved_at: datetime | None
    repeats: int | None
    event: Event | None
    approval: ApprovalNotice | None


@dataclass(frozen=True)
class Failure:
    # Shown to API users, so it is coarse.
    reason: str
    # For the worker's log only.
    detail: str = ""
    retry_after: timedelta | None = None
    # The receiver is up and refused this one message.
    is_about_message: bool = False


@dataclass(slots=True)
class Lease:
    message: Message
    token: int
    # By this process's monotonic clock, and a little early.
    expires: float
    # The one message that tests a receiver which is down.
    is_probe: bool = False


@dataclass(slots=True)
class Attempt:
    lease: Lease
    failure: Failure | None
