"""Plain-text mail through an SMTP server."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr
from typing import Any, ClassVar

import structlog
from marshmallow import ValidationError, fields, validate, validates_schema

from app.channels.model import OnDone
from app.channels.text import fitted, without_encoded_words
from app.channels.transports import Transports
from app.channels.worded import ChatSchema, WordedChannel
from app.egress.policy import AddressPolicy, Refused
from app.egress.resolver import checked_addresses
from app.egress.smtp import LONGEST_MAILING_SECONDS, Mail, MailResult, MailServer, Tls
from app.errors import Invalid
from app.fields import Choice, SecretRef, Text, Whole, doc
from app.outbox.model import Failure, Message, identity_of
from app.secrets import Secrets

log = structlog.get_logger()

LONGEST_SUBJECT = 200
IMPLICIT_TLS_PORT = 465


@dataclass(frozen=True, kw_only=True)
class EmailChannel(WordedChannel):
    host: str
    port: int
    tls: str | None
    username: str | None
    password_ref: str | None
    sender: str
    to: Sequence[str]

    most_in_flight: ClassVar[int] = 2
    most_listed: ClassVar[int] = 500
    longest_send_seconds: ClassVar[float] = LONGEST_MAILING_SECONDS

    @property
    def server(self) -> MailServer:
        usual = Tls.IMPLICIT if self.port == IMPLICIT_TLS_PORT else Tls.STARTTLS
        return MailServer(self.host, self.port, Tls(self.tls or usual))

    def check_destination(self, policy: AddressPolicy, secrets: Secrets) -> None:
        try:
            checked_addresses(self.server.destination, policy)
        except Refused as refusal:
            raise Invalid("host", str(refusal)) from None

    def send(self, messages: Sequence[Message], transports: Transports, on_done: OnDone) -> None:
        login = None
        if self.username and self.password_ref:
            login = self.username, transports.token(self.password_ref)
        mail = Mail(self.server, login, self._compose(messages, transports))
        transports.mail.start(mail, lambda result: on_done(self._failure_of(result)))

    def _compose(self, messages: Sequence[Message], transports: Transports) -> EmailMessage:
        notice = self.notice(messages, transports)
        sender = _address_of(self.sender)
        # Two installations may mail one person, and mail programs drop an id that they have seen.
        suffix = f"{transports.keyring.derive('mail')[:8]}@{sender.domain}"
        mail = EmailMessage(SMTP)
        mail["From"] = sender
        mail["To"] = [_address_of(recipient) for recipient in self.to]
        mail["Subject"] = fitted(notice.title, LONGEST_SUBJECT, without_encoded_words)
        mail["Date"] = datetime.now(UTC)
        mail["Message-ID"] = f"<{identity_of(messages)}.{suffix}>"
        mail["References"] = f"<{messages[0].incident.replace(' ', '-')}.{suffix}>"
        mail["Auto-Submitted"] = "auto-generated"
        mail.set_content(f"{notice.text}\n\n{notice.link_lines}", cte="quoted-printable")
        return mail

    def _failure_of(self, result: MailResult) -> Failure | None:
        if result.failure is not None:
            is_permanent = result.code >= 500
            return Failure(result.failure, result.detail, is_permanent=is_permanent)
        if result.refused:
            log.warning("some recipients were refused", channel=self.name, refused=result.refused)
        return None


def _address_of(text: str) -> Address:
    name, address = parseaddr(text)
    try:
        # Given two addresses, parseaddr would quietly keep the first.
        if text.isprintable() and address.isascii() and text.count("@") == 1:
            return Address(name, addr_spec=address)
    except (ValueError, IndexError, MessageError):
        pass
    raise ValidationError("Give one address, such as Tocsin <alerts@example.com>.")


class EmailChannelSchema(ChatSchema):
    model = EmailChannel

    kind = Choice(["email"], required=True)
    host = fields.String(
        required=True,
        validate=Whole(
            r"(?:[A-Za-z0-9._-]{1,253}|[0-9A-Fa-f]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*)",
            "Give the server's name alone, such as smtp.example.com. The port has its own field.",
        ),
    )
    port = fields.Integer(strict=True, load_default=587, validate=validate.Range(1, 65535))
    tls = Choice(
        Tls, load_default=None, metadata=doc("By default starttls, or implicit on port 465.")
    )
    username = fields.String(
        load_default=None, validate=Whole(r"[ -~]{1,256}", "Use up to 256 plain ASCII characters.")
    )
    password_ref = SecretRef("The secret that holds the password.")
    sender = Text(256, required=True, data_key="from", validate=_address_of)
    to = fields.List(
        Text(256, validate=_address_of), required=True, validate=validate.Length(min=1, max=50)
    )

    @validates_schema
    def _logs_in_safely(self, channel: dict[str, Any], **_: Any) -> None:
        if (channel["username"] is None) != (channel["password_ref"] is None):
            raise ValidationError("Give both username and password_ref, or neither.", "username")
        if channel["username"] and channel["tls"] == Tls.NONE:
            raise ValidationError("A password is never sent without TLS.", "tls")
