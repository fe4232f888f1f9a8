"""A channel: somewhere that messages go, and the base of every kind."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from marshmallow import ValidationError, fields, validates_schema

from app.approvals.model import link_to
from app.egress.http import LONGEST_EXCHANGE_SECONDS, HttpClient
from app.egress.policy import AddressPolicy
from app.events.severity import INFO, RANK
from app.fields import Choice, Duration, ModelSchema, Name, doc
from app.keys import Keyring
from app.outbox.model import ApprovalNotice, Failure, Message
from app.outbox.retry import RetryPolicy
from app.secrets import Secrets
from app.settings import Settings

# Called exactly once for each send: with None if the receiver took the message.
OnDone = Callable[[Failure | None], None]


@dataclass(frozen=True)
class Transports:
    """What a worker lends to a channel for sending."""

    http: HttpClient
    secrets: Secrets
    settings: Settings
    keyring: Keyring

    def link_to(self, approval: ApprovalNotice) -> str:
        return link_to(self.settings.public_url, self.keyring, approval.id, approval.salt)


@dataclass(frozen=True, kw_only=True)
class Channel:
    name: str
    kind: str
    enabled: bool = True
    min_severity: str | None = INFO
    approvals: bool = False
    retry: RetryPolicy = RetryPolicy()  # noqa: RUF009 (it is frozen)

    most_in_flight: ClassVar[int] = 16
    longest_send_seconds: ClassVar[float] = LONGEST_EXCHANGE_SECONDS

    def hears(self, severity: str) -> bool:
        return self.min_severity is not None and RANK[severity] >= RANK[self.min_severity]

    def check_destination(self, policy: AddressPolicy, secrets: Secrets) -> None:
        """Raise Invalid if nothing could ever be sent there. It may resolve a name."""

    def check_beside(self, others: Iterable["Channel"], secrets: Secrets) -> None:
        """Raise Invalid if this channel cannot exist together with the others."""

    def send(self, messages: Sequence[Message], transports: Transports, on_done: OnDone) -> None:
        """Render the rows as one message and start sending it, without blocking."""
        raise NotImplementedError


class RetrySchema(ModelSchema):
    model = RetryPolicy
    first = Duration("The wait after one failure.", "10ms", "1d", load_default=RetryPolicy.first)
    max = Duration("The wait doubles up to this.", "10ms", "1d", load_default=RetryPolicy.max)
    window = Duration("Then it is abandoned.", "100ms", "30d", load_default=RetryPolicy.window)

    @validates_schema
    def _in_order(self, retry: dict[str, Any], **_: Any) -> None:
        if retry["max"] < retry["first"]:
            raise ValidationError("Must be at least as long as first.", "max")


class ChannelSchema(ModelSchema):
    name = Name(required=True)
    enabled = fields.Boolean(load_default=True)
    min_severity = Choice(
        RANK,
        allow_none=True,
        load_default=INFO,
        metadata=doc("It hears every alert at or above this; with null, only what a rule sends."),
    )
    approvals = fields.Boolean(load_default=False, metadata=doc("It may receive approval links."))
    retry = fields.Nested(RetrySchema, load_default=RetryPolicy)
