"""A message for a channel, from queueing to the result of an attempt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum

import msgspec

from app.domain.alerts.holding import Evidence, PageHold
from app.domain.alerts.model import Ending
from app.domain.events.model import FIRING, Event
from app.domain.events.severity import CRITICAL, INFO, WARNING
from app.domain.threads import Thread

_TEST_EVENT = Event(
    source="tocsin",
    kind="test",
    name="Test message",
    status=FIRING,
    severity=INFO,
    summary="Someone asked Tocsin to test this channel. Nothing is wrong.",
)


class DeliveryKind(StrEnum):
    FIRED = "fired"
    REMINDER = "reminder"
    RESOLVED = "resolved"
    ACKNOWLEDGED = "acknowledged"
    UNACKNOWLEDGED = "unacknowledged"
    APPROVAL = "approval"
    TEST = "test"
    # To a person who goes on or off call. Its note is the whole message.
    HANDOVER = "handover"
    # Brings the first message of a thread up to date. Its key is that thread.
    EDIT = "edit"
    # Tells someone in a chat why their press of a button did nothing. Its note is the reason.
    ANSWER = "answer"
    # Tells a chat what a runbook found or did, without waking anyone. Its note is the text.
    UPDATE = "update"


FIRING_KINDS = (DeliveryKind.FIRED, DeliveryKind.REMINDER)
ACKNOWLEDGEMENT_KINDS = (DeliveryKind.ACKNOWLEDGED, DeliveryKind.UNACKNOWLEDGED)

# Starts the note of the firing which says that its condition is flapping.
FLAPPING_NOTE = "Flapping:"
# Starts the group key of acknowledgements, so that they never share a message with firings.
ACKNOWLEDGEMENT_GROUP = "acknowledged "


class Urgency(IntEnum):
    """The order in which a channel's messages leave."""

    # A critical alert, an approval or a test: a person is needed, or is waiting.
    TOP = 0
    HIGH = 1
    NORMAL = 2
    LOW = 3


_URGENCIES = {
    (DeliveryKind.FIRED, CRITICAL): Urgency.TOP,
    (DeliveryKind.REMINDER, CRITICAL): Urgency.HIGH,
    (DeliveryKind.FIRED, WARNING): Urgency.HIGH,
    (DeliveryKind.RESOLVED, CRITICAL): Urgency.NORMAL,
    (DeliveryKind.REMINDER, WARNING): Urgency.NORMAL,
    (DeliveryKind.RESOLVED, WARNING): Urgency.NORMAL,
}


def urgency_of(kind: DeliveryKind, severity: str) -> Urgency:
    return _URGENCIES.get((kind, severity), Urgency.LOW)


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    # The retry window passed, or the receiver refused it permanently. It can be replayed.
    ABANDONED = "abandoned"
    # Withdrawn before it was sent. Its `last_error` says why.
    DROPPED = "dropped"


class NewDelivery(msgspec.Struct, omit_defaults=True, gc=False):
    channel: str
    kind: DeliveryKind
    # Rows with one channel, recipient and key are sent strictly in order.
    key: str
    alert_id: int | None = None
    event_id: int | None = None
    job_id: int | None = None
    # Rows with one channel and group key may be rendered as one message.
    group_key: str | None = None
    not_before: datetime | None = None
    # Why it goes here, if an escalation or a failing channel is the reason. Or who acknowledged.
    note: str | None = None
    # Its alert's name. Equally urgent messages are sent round-robin by name.
    name: str = ""
    urgency: Urgency = Urgency.TOP
    # A person, if `address` is set. Otherwise one of the channel's addresses, or empty for all.
    recipient: str = ""
    is_summarised: bool = False
    address: str | None = None
    # Set if it waits for a runbook.
    held_until: datetime | None = None


def queued_for(channels: Iterable[str]) -> str:
    """The end of a decision's reason. When shown, it is replaced by the messages' results."""
    return f"queued for {', '.join(channels)}"


class ApprovalNotice(msgspec.Struct, array_like=True, gc=False):
    """A count and a deadline. It may show on a lock screen, so it names nothing."""

    id: int
    salt: str
    expires_at: datetime
    # How many approvals are waiting, this one included.
    pending: int


class Tally(msgspec.Struct, array_like=True, gc=False):
    """How many alerts of one sort fire in a group."""

    name: str
    severity: str
    # Empty if they have none, or are too many to read it.
    namespace: str
    count: int
    since: datetime | None


class Member(msgspec.Struct, array_like=True, gc=False):
    """An alert that fires in a message's group, and has no row in that message."""

    alert_id: int
    started_at: datetime
    event: Event


class Message(msgspec.Struct, array_like=True, gc=False):
    """A leased delivery, with what a channel needs in order to render it."""

    id: int
    channel: str
    kind: DeliveryKind
    key: str
    attempts: int
    queued_at: datetime
    group_key: str | None = None
    note: str | None = None
    event_id: int | None = None
    alert_id: int | None = None
    started_at: datetime | None = None
    fired_at: datetime | None = None
    resolved_at: datetime | None = None
    ending: Ending | None = None
    repeats: int | None = None
    event: Event | None = None
    approval: ApprovalNotice | None = None
    acknowledged_at: datetime | None = None
    recipient: str = ""
    urgency: Urgency = Urgency.TOP
    not_before: datetime | None = None
    # Also set when a worker died while it held the lease, since it may have been sent.
    last_attempt_at: datetime | None = None
    is_overdue: bool = False
    is_plain: bool = False
    is_summarised: bool = False
    # The resolve's own words, if its sender has any.
    recovery: str | None = None
    # When the first flap began, if its alert is a flap.
    flapping_since: datetime | None = None
    # Set if it waited for a runbook.
    held_until: datetime | None = None
    # Its alert's, as they are now.
    hold: PageHold | None = None
    evidence: list[Evidence] | None = None
    # Set if it goes to one person, whose name is then `recipient`.
    address: str | None = None
    # Set on the rows of a page, for the link that acknowledges them.
    page_id: int | None = None
    # What else fires in its group. Set on the first row of a lease, once that is complete.
    others: Sequence[Tally] = ()
    # Set in the same way, if its paging service may know the incident by another key.
    service_key: str | None = None
    # Set in the same way, if its channel keeps threads.
    thread: Thread | None = None
    # Set in the same way, if its channel gets the whole group. Those past a limit are counted.
    members: Sequence[Member] = ()
    members_left_out: int = 0

    @property
    def person(self) -> str | None:
        return None if self.address is None else self.recipient

    @property
    def is_page(self) -> bool:
        """It tells one person that an alert fires."""
        return self.address is not None and self.kind in FIRING_KINDS

    @property
    def must_arrive(self) -> bool:
        """It announces an alert that still fires, so Tocsin never gives up on it."""
        is_firing = self.kind is DeliveryKind.FIRED and self.resolved_at is None
        # A message for one of the channel's addresses is a retry: the others already have it.
        return is_firing and (self.address is not None or not self.recipient)

    @property
    def is_resolved(self) -> bool:
        return self.kind is DeliveryKind.RESOLVED

    @property
    def is_flapping(self) -> bool:
        return self.kind is DeliveryKind.FIRED and (self.note or "").startswith(FLAPPING_NOTE)

    @property
    def about(self) -> Event:
        """The event that it announces."""
        if self.event is None and self.alert_id is not None:
            raise LookupError(f"alert {self.alert_id} is gone")
        return self.event or _TEST_EVENT

    @property
    def incident(self) -> str:
        """What a receiver should keep together: a firing, its reminders and its resolve."""
        return (self.group_key or self.key).removeprefix(ACKNOWLEDGEMENT_GROUP)


def identity_of(messages: Sequence[Message]) -> str:
    """The same on every retry, unless the group has grown meanwhile."""
    first, last = messages[0].id, messages[-1].id
    return str(first) if first == last else f"{first}-{last}-{len(messages)}"


@dataclass(frozen=True)
class Failure:
    # Shown to API users, so it is coarse.
    reason: str
    # For the worker's log only.
    detail: str = ""
    retry_after: timedelta | None = None
    # The receiver is up and refused this one message.
    is_about_message: bool = False
    # The receiver is up, and this message may be the cause of the failure.
    may_be_about_message: bool = False
    # A simpler form of the message may get through.
    is_body_refused: bool = False
    # Sending the same again gets the same answer until someone fixes the cause.
    is_permanent: bool = False
    # The message that it edits or replies to is deleted or locked.
    is_thread_gone: bool = False

    @property
    def is_receiver_up(self) -> bool:
        return self.is_about_message or self.may_be_about_message


class Delivered(msgspec.Struct, frozen=True, gc=False):
    # The receiver's own id for the message, if it gives one.
    message_id: str | None = None
    # The recipients that it refused while it accepted the message for the others.
    refused: Mapping[str, Failure] = {}


Result = Delivered | Failure


class Lease(msgspec.Struct, eq=False, gc=False):
    # The rows of one message, oldest first. Only a group has several.
    messages: list[Message]
    token: int
    # By this process's monotonic clock, and a little early.
    expires: float
    # It tests a receiver that has been failing.
    is_probe: bool = False

    @property
    def first(self) -> Message:
        return self.messages[0]

    @property
    def is_only_resolves(self) -> bool:
        """Whether each of its conditions has ended since it last fired."""
        latest = {message.key: message for message in self.messages}
        return all(message.is_resolved for message in latest.values())

    @property
    def is_first_try(self) -> bool:
        return any(message.attempts == 0 for message in self.messages)

    @property
    def is_plain(self) -> bool:
        return any(message.is_plain for message in self.messages)


class Attempt(msgspec.Struct, gc=False):
    lease: Lease
    result: Result

    @property
    def failure(self) -> Failure | None:
        return self.result if isinstance(self.result, Failure) else None

    @property
    def should_retry_as_plain(self) -> bool:
        return self.failure is not None and self.failure.is_body_refused and not self.lease.is_plain
