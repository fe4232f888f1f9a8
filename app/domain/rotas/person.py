"""A person, and the ways to reach them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.cron import DEFAULT_TIMEZONE, TimezoneField
from app.base.errors import Invalid
from app.base.fields import Duration, ModelSchema, Name, Text, doc
from app.domain.channels.model import Channel

MOST_CONTACTS = 10

_HIDDEN = "…"


def hidden_address(address: str) -> str:
    """Enough of it to tell two addresses apart, and not enough to use one."""
    return _HIDDEN + (address[-2:] if len(address) >= 8 else "")


def _check_address(address: str) -> None:
    if address.startswith(_HIDDEN):
        raise ValidationError(
            "This address is hidden. Give all of it, or export with the configure permission."
        )
    if not address or not address.isprintable() or address != address.strip():
        raise ValidationError("Give the address on one line, with no space around it.")


@dataclass(frozen=True)
class Contact:
    channel: Annotated[str, Name(metadata=doc("The channel that carries the message."))]
    to: Annotated[
        str,
        Text(256, validate=_check_address, metadata=doc("The person's address on that channel.")),
    ]
    after: Annotated[
        timedelta, Duration("Counted from when the person is paged.", longest="1d")
    ] = timedelta()

    def problem_on(self, channel: Channel) -> tuple[str, str] | None:
        """The field that does not fit that channel, and why."""
        form = channel.address_form
        if form is None:
            return "channel", f"{channel.name} cannot address one person: it is {channel.kind}."
        if not form.fits(self.to):
            return "to", f"Give {form.description}."
        return None


class ContactSchema(ModelSchema):
    model = Contact


Contacts = Annotated[
    Sequence[Contact],
    fields.List(
        fields.Nested(ContactSchema),
        validate=validate.Length(max=MOST_CONTACTS),
        metadata=doc("In the order in which they are tried."),
    ),
]


@dataclass(frozen=True, kw_only=True)
class Person:
    name: Annotated[str, Name()]
    description: Annotated[str, Text()] = ""
    contacts: Contacts = field(default_factory=list)
    timezone: Annotated[str, TimezoneField("Where the person lives.")] = DEFAULT_TIMEZONE
    user: Annotated[
        str | None,
        Text(
            256,
            validate=validate.Length(min=1),
            metadata=doc("The console user who is this person, and may edit these contacts."),
        ),
    ] = None
    token_name: Annotated[
        str | None, Name(metadata=doc("The name of this person's own API token."))
    ] = None

    @property
    def actor_names(self) -> list[str]:
        """What the audit trail calls this person."""
        return [name for name in (self.user and f"@{self.user.lower()}", self.token_name) if name]

    def quiet_contacts(self, channels: Mapping[str, Channel]) -> list[Contact]:
        """Those that do not ring."""
        known = [one for one in self.contacts if one.channel in channels]
        return [one for one in known if not channels[one.channel].rings]

    def check_addresses(self, channels: Mapping[str, Channel]) -> None:
        for number, contact in enumerate(self.contacts):
            channel = channels.get(contact.channel)
            if channel is not None and (problem := contact.problem_on(channel)):
                raise Invalid(f"contacts.{number}.{problem[0]}", problem[1])


class PersonSchema(ModelSchema):
    model = Person

    @validates_schema
    def _has_contacts_in_order(self, person: dict[str, Any], **_: Any) -> None:
        for number, (earlier, later) in enumerate(pairwise(person["contacts"]), start=1):
            if later.after < earlier.after:
                problem = "It is counted from the page, so give at least the previous contact's."
                raise ValidationError({"contacts": {number: {"after": [problem]}}})

    @validates_schema
    def _holds_no_token(self, person: dict[str, Any], **_: Any) -> None:
        name = person["token_name"] or ""
        if name.startswith("tocsin_") and len(name) >= 50:
            raise ValidationError("Give the token's name, never its value.", "token_name")
