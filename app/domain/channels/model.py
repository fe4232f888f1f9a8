"""A channel: somewhere that messages go, and the base of every kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, ClassVar

from marshmallow import ValidationError, fields, pre_load, validates_schema

from app.base.egress.messages import DEFAULT_TIMEOUT, Mail, Request
from app.base.egress.policy import Destination
from app.base.fields import Choice, Duration, ModelSchema, Name, doc
from app.base.secrets import Secrets
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.events.model import Event
from app.domain.events.severity import INFO, RANK
from app.domain.expressions.conditions import Compiled, ConditionField, check_compiled, for_routing
from app.domain.matching.fields import FieldNames, digest_of_values, values_of
from app.domain.messages.model import (
    ACKNOWLEDGEMENT_KINDS,
    FIRING_KINDS,
    DeliveryKind,
    Message,
    Result,
)
from app.domain.messages.people import PersonalLimit
from app.domain.messages.rate_limit import RateLimit
from app.domain.messages.retry import RetryPolicy, RetrySchema

# Some kinds of channel have their own defaults for these.
MinSeverity = Annotated[
    str | None,
    Choice(
        RANK,
        metadata=doc(
            "It receives every alert at or above this; with null, only what a rule sends."
        ),
    ),
]
GroupBy = Annotated[
    Sequence[str] | None,
    FieldNames("Alerts with the same values share a message. With null, each has its own."),
]
RemindEvery = Annotated[
    timedelta | None,
    Duration("Repeat an alert this often until it is acknowledged or ends.", "1s", "30d"),
]


@dataclass(frozen=True, kw_only=True)
class Channel:
    name: Annotated[str, Name()]
    kind: str
    enabled: Annotated[bool, fields.Boolean()] = True
    min_severity: MinSeverity = INFO
    when: Annotated[
        str | None, ConditionField("It receives only the alerts that match, and what a rule sends.")
    ] = None
    fallback: Annotated[
        str | None, Name(metadata=doc("The channel that takes over while it fails."))
    ] = None
    approvals: Annotated[bool, fields.Boolean(metadata=doc("It may receive approval links."))] = (
        False
    )
    # A factory, so that the published schema shows no default for any kind.
    group_by: GroupBy = field(default_factory=lambda: None)
    group_wait: Annotated[
        timedelta, Duration("How long to wait for more alerts of a new group.", longest="1d")
    ] = timedelta(seconds=10)
    group_interval: Annotated[
        timedelta, Duration("The minimum time between a group's messages.", longest="1d")
    ] = timedelta(minutes=1)
    remind_every: RemindEvery = None
    timeout: Annotated[
        timedelta, Duration("How long the receiver has to answer.", "100ms", "5m")
    ] = DEFAULT_TIMEOUT
    retry: Annotated[RetryPolicy, fields.Nested(RetrySchema)] = field(default_factory=RetryPolicy)

    # It opens an incident, which must be closed however the alert ends.
    pages: ClassVar[bool] = False
    # Each message is a push to a phone.
    pushes: ClassVar[bool] = False
    is_read_by_people: ClassVar[bool] = False
    # Which of an acknowledgement and its withdrawal it is sent.
    acknowledgement_kinds: ClassVar[tuple[DeliveryKind, ...]] = ()
    # The `group_by` that a form offers for a new channel, in place of the default.
    proposed_group_by: ClassVar[tuple[str, ...] | None] = None
    most_in_flight: ClassVar[int] = 16
    most_rows_in_message: ClassVar[int] = 10_000
    # It can render a message in a simpler form, for when the usual one is refused.
    has_plain_form: ClassVar[bool] = False
    # Each message lists everything that fires in its group, not only what has changed.
    gets_whole_group: ClassVar[bool] = False
    # What a contact's `to` holds. None if this kind cannot address one person.
    address_form: ClassVar[AddressForm | None] = None

    @cached_property
    def compiled(self) -> Compiled | None:
        return None if self.when is None else for_routing(self.when)

    @property
    def rate_limit(self) -> RateLimit | None:
        """The service's rate limit."""
        return None

    @property
    def wants_resolves(self) -> bool:
        return True

    @property
    def needs_test_resolved(self) -> bool:
        """Its receiver would keep a test open."""
        return self.pages

    @property
    def has_own_address(self) -> bool:
        """If not, it only carries messages to people's contacts."""
        return True

    @property
    def is_private_to_address(self) -> bool:
        """Only the person at a contact's address reads it, so it may hold their link."""
        return True

    @property
    def wakes(self) -> bool:
        """Its alerts are meant to wake someone, so they wait while a rule holds the pages."""
        return self.pages or self.pushes or bool(self.mentioned_rotas)

    @property
    def is_chat(self) -> bool:
        """People read it, and it can take a message that disturbs no one."""
        return self.is_read_by_people and not (self.pages or self.pushes)

    @property
    def rings(self) -> bool:
        """It calls a phone, so a person gets only pages and tests through it."""
        return False

    @property
    def limit_per_person(self) -> PersonalLimit | None:
        return None

    @property
    def keeps_threads(self) -> bool:
        """It edits a message as its alerts change, and posts the changes as replies to it."""
        return False

    @property
    def room(self) -> str:
        """Where it posts. Its threads in any other room get no more replies."""
        return ""

    @property
    def mentioned_rotas(self) -> Sequence[str]:
        return ()

    def is_shared_address(
        self, address: str, channels: Iterable["Channel"], secrets: Secrets
    ) -> bool:
        """Whether a contact's address is where one of the channels posts for all to read."""
        return False

    def personal_link(self, page: Message, context: RenderContext) -> str | None:
        """The link that acts as the paged person. None wherever others could read it."""
        if page.page_id is None or not self.is_private_to_address:
            return None
        return context.acknowledge_link(page.page_id)

    def tells_people_of(self, kind: DeliveryKind) -> bool:
        if kind in ACKNOWLEDGEMENT_KINDS and kind not in self.acknowledgement_kinds:
            return False
        return not self.rings or kind in (*FIRING_KINDS, DeliveryKind.TEST)

    @property
    def is_muted_by_acknowledgement(self) -> bool:
        """Whether its service wakes no one for an incident that Tocsin has acknowledged."""
        return self.pages and DeliveryKind.ACKNOWLEDGED in self.acknowledgement_kinds

    @property
    def recipients(self) -> list[str]:
        """Its addresses, if a message can be retried for just one of them."""
        return []

    @cached_property
    def is_throttled(self) -> bool:
        """Whether workers must coordinate its messages, to group them or to limit their rate."""
        return self.pages or self.rate_limit is not None or self.group_by is not None

    def accepts_severity(self, severity: str) -> bool:
        return self.min_severity is not None and RANK[severity] >= RANK[self.min_severity]

    def group_of(self, event: Event) -> str | None:
        if self.group_by is not None:
            return digest_of_values(values_of(self.group_by, event))
        if self.pages and event.log is not None:
            # A log line opens a new alert each hour. Page them all as one incident.
            return digest_of_values([event.source, event.summary, event.log.fields])
        return None

    def validate(self) -> None:
        check_compiled("when", self.compiled)

    def destinations(self, secrets: Secrets) -> dict[str, Destination]:
        """Where it sends, by the field that says so. Empty if that is a secret which is not set."""
        return {}

    def validate_secrets(self, secrets: Secrets) -> None:
        """Raise Invalid if a secret that this process can read has the wrong form."""

    def validate_conflicts(self, others: Iterable["Channel"], secrets: Secrets) -> None:
        """Raise Invalid if this channel cannot exist together with the others."""

    def render(self, messages: Sequence[Message], context: RenderContext) -> Request | Mail:
        """Render the queued messages as one request or mail."""
        raise NotImplementedError

    def read_answer(self, answer: Any) -> Result:
        """What the receiver's answer to a rendered request or mail means."""
        raise NotImplementedError


class ChannelSchema(ModelSchema):
    model: ClassVar[type[Channel]] = Channel
    # For a kind that may serve only people: the fields that can give it an address of its own.
    address_fields: ClassVar[tuple[str, ...]] = ()

    @pre_load
    def _route_nothing_without_address(self, spec: Any, **_: Any) -> Any:
        if isinstance(spec, dict) and self._lacks_address(spec):
            return {"min_severity": None, **spec}
        return spec

    @validates_schema
    def _has_address_for_alerts(self, channel: dict[str, Any], **_: Any) -> None:
        if self._lacks_address(channel) and (channel["min_severity"] or channel["approvals"]):
            raise ValidationError(
                "Give this, so that the channel's alerts have somewhere to go. If it is only for"
                " people's contacts, turn off min_severity and approvals instead.",
                self.address_fields[0],
            )

    def _lacks_address(self, spec: dict[str, Any]) -> bool:
        return bool(self.address_fields) and not any(map(spec.get, self.address_fields))

    @validates_schema
    def _check_routing(self, channel: dict[str, Any], **_: Any) -> None:
        if channel["when"] is not None and channel["min_severity"] is None:
            raise ValidationError(
                "when has no effect while min_severity is null."
                " Set min_severity to info, or move the condition to a rule.",
                "when",
            )
        if channel["fallback"] == channel["name"]:
            raise ValidationError("Name another channel.", "fallback")
