"""Plain-text mail through an SMTP server."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.domain_names import BadName, ascii_host
from app.base.egress.messages import Mail, MailResult, MailServer, Tls
from app.base.egress.policy import Destination
from app.base.fields import Choice, FullMatch, SecretRef, Text, doc
from app.base.secrets import Secrets
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.model import ChannelSchema
from app.domain.channels.templated import ChatChannel
from app.domain.channels.text import truncated, without_encoded_words
from app.domain.messages.model import Delivered, Failure, Message, Result, identity_of

LONGEST_SUBJECT = 200
IMPLICIT_TLS_PORT = 465

_POLICY = SMTP.clone(refold_source="none")


def _address_of(text: str) -> Address:
    name, address = parseaddr(text)
    try:
        address = _with_ascii_domain(address)
        # Given two addresses, parseaddr would quietly keep the first.
        if text.isprintable() and address.isascii() and text.count("@") == 1:
            return Address(name, addr_spec=address)
    except (ValueError, IndexError, MessageError):
        pass
    raise ValidationError("Give one address, such as Tocsin <alerts@example.com>.")


def _with_ascii_domain(address: str) -> str:
    mailbox, at, domain = address.rpartition("@")
    return mailbox + at + ascii_host(domain)


class _MailAddressForm(AddressForm):
    def fits(self, address: str) -> bool:
        try:
            return super().fits(_with_ascii_domain(address))
        except BadName:
            return False


_ASCII_HOST = FullMatch(
    r"(?:[A-Za-z0-9._-]{1,253}|[0-9A-Fa-f]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*)",
    "Give the server's name alone, such as smtp.example.com. The port has its own field.",
)


def _check_host(host: str) -> None:
    try:
        _ASCII_HOST(ascii_host(host))
    except BadName as problem:
        raise ValidationError(str(problem)) from None


@dataclass(frozen=True, kw_only=True)
class EmailChannel(ChatChannel):
    kind: Annotated[str, Choice(["email"])]
    host: Annotated[str, Text(253, validate=_check_host)]
    port: Annotated[int, fields.Integer(strict=True, validate=validate.Range(1, 65535))] = 587
    tls: Annotated[
        str | None, Choice(Tls, metadata=doc("By default starttls, or implicit on port 465."))
    ] = None
    username: Annotated[
        str | None,
        fields.String(validate=FullMatch(r"[ -~]{1,256}", "Use up to 256 plain ASCII characters.")),
    ] = None
    password_ref: Annotated[
        str | None,
        SecretRef("The secret that holds the password.", prompt="Password"),
    ] = None
    sender: Annotated[str, Text(256, data_key="from", validate=_address_of)]
    to: Annotated[
        Sequence[str],
        fields.List(
            Text(256, validate=_address_of),
            validate=validate.Length(max=50),
            metadata=doc("Leave it out if the channel is only for people's contacts."),
        ),
    ] = field(default_factory=list)

    most_in_flight: ClassVar[int] = 2
    most_listed: ClassVar[int] = 500
    address_form = _MailAddressForm(
        r"[A-Za-z0-9_'+=-]+(\.[A-Za-z0-9_'+=-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*",
        "one mail address without a name, such as p1@example.com",
    )

    @property
    def server(self) -> MailServer:
        usual = Tls.IMPLICIT if self.port == IMPLICIT_TLS_PORT else Tls.STARTTLS
        return MailServer(ascii_host(self.host), self.port, Tls(self.tls or usual))

    @property
    def has_own_address(self) -> bool:
        return bool(self.to)

    @property
    def recipients(self) -> list[str]:
        return [_address_of(recipient).addr_spec for recipient in self.to]

    def destinations(self, secrets: Secrets) -> dict[str, Destination]:
        return {"host": self.server.destination}

    def render(self, messages: Sequence[Message], context: RenderContext) -> Mail:
        login = None
        if self.username and self.password_ref:
            login = self.username, context.token(self.password_ref)
        only = messages[0].address or messages[0].recipient
        return Mail(
            server=self.server,
            login=login,
            message=self._compose(messages, context),
            recipients=[_with_ascii_domain(only)] if only else self.recipients,
            public_host=urlsplit(context.settings.public_url).hostname or "",
            timeout=self.timeout,
        )

    def read_answer(self, answer: MailResult) -> Result:
        if answer.failure is None:
            refused = {address: _refusal(code) for address, code in answer.refused.items()}
            return Delivered(refused=refused)
        return Failure(
            answer.failure,
            answer.detail,
            is_about_message=answer.is_about_content,
            is_body_refused=answer.is_about_content,
            is_permanent=answer.code >= 500,
        )

    def _compose(self, messages: Sequence[Message], context: RenderContext) -> EmailMessage:
        notice = self.notice(messages, context)
        sender = _address_of(self.sender)
        # Two installations may mail one person, and mail programs drop an id that they have seen.
        suffix = f"{context.keyring.derive('mail')[:8]}@{sender.domain}"
        mail = EmailMessage(_POLICY)
        mail["From"] = sender
        to = [address] if (address := messages[0].address) else self.to
        mail["To"] = [_address_of(recipient) for recipient in to]
        _set_subject(mail, notice.title)
        mail["Date"] = datetime.now(UTC)
        mail["Message-ID"] = f"<{identity_of(messages)}.{suffix}>"
        mail["References"] = f"<{messages[0].incident.replace(' ', '-')}.{suffix}>"
        mail["Auto-Submitted"] = "auto-generated"
        mail.set_content(f"{notice.text}\n\n{notice.link_lines}", cte="quoted-printable")
        return mail


def _set_subject(mail: EmailMessage, title: str) -> None:
    subject = truncated(title, LONGEST_SUBJECT, without_encoded_words)
    if subject.isascii() and subject.isprintable():
        # Folding may move all of it to the next line, and some readers then see a space before it.
        mail.set_raw("Subject", subject)
    else:
        mail["Subject"] = subject


def _refusal(code: int) -> Failure:
    """The server takes mail, but not for this recipient."""
    return Failure(f"SMTP {code}", is_about_message=True, is_permanent=code >= 500)


class EmailChannelSchema(ChannelSchema):
    model = EmailChannel
    address_fields = ("to",)

    @validates_schema
    def _logs_in_safely(self, channel: dict[str, Any], **_: Any) -> None:
        if (channel["username"] is None) != (channel["password_ref"] is None):
            raise ValidationError("Give both username and password_ref, or neither.", "username")
        if channel["username"] and channel["tls"] == Tls.NONE:
            raise ValidationError("A password is never sent without TLS.", "tls")
