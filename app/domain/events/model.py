"""The shape that every source's events take."""

import hashlib
from datetime import datetime
from enum import StrEnum
from typing import Final

import msgspec

FIRING: Final = "firing"
RESOLVED: Final = "resolved"
STATUSES = (FIRING, RESOLVED)


class LogLine(msgspec.Struct, gc=False):
    """The fields of a log line that the allow-list kept."""

    fields: dict[str, str | int]
    dropped: int
    dropped_names: list[str]
    # How many lines this one stands for.
    repeats: int


class Event(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Where a field has a `name`, that is its key in stored JSON and in what a job is given."""

    source: str
    kind: str
    name: str
    status: str
    severity: str
    host: str = ""
    instance: str = ""
    fingerprint: str = ""
    summary: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    # By the sender's clock, and only when the sender gave them.
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    # By Tocsin's clock. It replaces `ends_at` when the sender's clock is behind.
    valid_until: datetime | None = None
    # The alert was also firing with other values of its ignored labels, so this event neither
    # begins an episode nor ends one.
    overlapped: bool = False
    # A resolve in a full request. The next request may continue the alert with other labels.
    may_be_replaced: bool = False
    url: str = ""
    # Severity "none": only a rule sends it to a channel.
    rules_only: bool = msgspec.field(name="quiet", default=False)
    # No resolve will follow.
    one_shot: bool = False
    # The sender reports changes only, so this is never a repeat of an old failure.
    is_state_change: bool = msgspec.field(name="flip", default=False)
    # A monitor's reading.
    value: float | None = None
    threshold: float | None = None
    # The alert is about this channel, so it must not be sent there.
    excluded_channel: str | None = msgspec.field(name="not_for", default=None)
    # The usual channels have failed, so it goes to all, whatever their filters say.
    for_every_channel: bool = False
    # The page of the alert with this id tells of it, so it must not wake anyone again.
    paged_with: int | None = None
    # The probe results that changed a check's state.
    observations: list[dict[str, str]] | None = None
    log: LogLine | None = None

    @property
    def place(self) -> str:
        return self.host or self.instance


class Outcome(StrEnum):
    """What became of an event. The first that applies is the one recorded."""

    REFUSED = "refused"
    STALE = "stale"
    SILENCED = "silenced"
    INHIBITED = "inhibited"
    DUPLICATE = "duplicate"
    AWAITING_APPROVAL = "awaiting_approval"
    QUEUED = "queued"
    CAPPED = "capped"
    COOLDOWN = "cooldown"
    NOTIFIED = "notified"
    RECORDED = "recorded"


class Cause(StrEnum):
    """Why an event entered the pipeline."""

    RECEIVED = "received"
    REFUSED = "refused"
    # A post was accepted, and held no alert.
    IGNORED = "ignored"
    ACKNOWLEDGED = "acknowledged"
    UNACKNOWLEDGED = "unacknowledged"
    CLOSED = "closed"
    EXPIRED = "expired"
    REVIEWED = "reviewed"
    # A source's watchdog stopped.
    OVERDUE = "overdue"
    # A reminder or an escalation step is due.
    ESCALATED = "escalated"
    # A channel is failing, and has a fallback.
    REROUTED = "rerouted"
    # A page did not reach its person through one contact.
    UNREACHED = "unreached"
    # An escalation, or whom it pages, was edited. No event is recorded.
    REPLANNED = "replanned"
    # A person's silence ended while the alert still fired.
    UNSILENCED = "unsilenced"
    # A channel was turned on again.
    ENABLED = "enabled"
    # A flapping condition has stayed resolved, or stayed firing.
    SETTLED = "settled"
    # A monitor has a new reading for its open alert. No event is recorded.
    MEASURED = "measured"
    # A step of a run has ended. An event is recorded only if it attached evidence.
    STEP_ENDED = "step_ended"
    # A run has failed or must wait, so the pages that were held for it go.
    RELEASED = "released"


# The causes for which the rules are applied.
ANNOUNCING = (Cause.RECEIVED, Cause.REVIEWED, Cause.OVERDUE, Cause.UNACKNOWLEDGED)

encode_event = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode


def event_from(body: object) -> Event:
    """The event in a stored `body` column."""
    return msgspec.convert(body, Event)


def event_as_dict(event: Event) -> dict[str, object]:
    """Every field under its JSON name, even those that have their default."""
    return {one.encode_name: getattr(event, one.name) for one in msgspec.structs.fields(Event)}


def dedup_key(event: Event) -> str:
    """Identifies an alert. It leaves out the status, so that a resolve finds its firing."""
    identity = event.fingerprint or f"\0{event.name}\0{event.host}"
    return hashlib.blake2b(f"{event.source}\0{identity}".encode(), digest_size=16).hexdigest()


def describe_paged_with(alert_id: int) -> str:
    return f"no one is woken again, since the page of alert {alert_id} already tells of this"
