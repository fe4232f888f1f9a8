"""What every channel that posts over HTTP has in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from marshmallow import ValidationError, validates, validates_schema

from app.channels.model import Channel, ChannelSchema, OnDone, Transports
from app.egress.http import Request, Response
from app.egress.policy import AddressPolicy, Refused, destination_of
from app.egress.resolver import checked_addresses
from app.errors import Invalid
from app.fields import SecretRef, Text, doc
from app.outbox.model import Failure, Message
from app.secrets import Secrets

# The receiver is up, and will not take this particular body.
_MESSAGE_REFUSED = {400, 409, 413, 415, 422}


class SecretMissing(Exception):
    def __init__(self, reference: str) -> None:
        super().__init__(f"secret {reference} is not set on the worker")


@dataclass(frozen=True, kw_only=True)
class HttpChannel(Channel):
    url: str | None = None
    url_ref: str | None = None

    def request(self, url: str, messages: Sequence[Message], transports: Transports) -> Request:
        raise NotImplementedError

    def known_url(self, secrets: Secrets) -> str | None:
        """The URL, unless it is a secret that this process cannot read."""
        return secrets.get(self.url_ref) if self.url_ref else self.url

    def check_destination(self, policy: AddressPolicy, secrets: Secrets) -> None:
        if url := self.known_url(secrets):
            try:
                checked_addresses(destination_of(url), policy)
            except Refused as refusal:
                raise Invalid("url_ref" if self.url_ref else "url", str(refusal)) from None

    def send(self, messages: Sequence[Message], transports: Transports, on_done: OnDone) -> None:
        try:
            url = self.url or required_secret(transports.secrets, str(self.url_ref))
            request = self.request(url, messages, transports)
        except SecretMissing as missing:
            on_done(Failure(str(missing)))
            return
        transports.http.start(request, lambda response: on_done(_failure_of(response)))


class HttpChannelSchema(ChannelSchema):
    url = Text(2048, load_default=None, metadata=doc("An https URL. Give this or url_ref."))
    url_ref = SecretRef("The secret that holds the URL, when the URL is itself a secret.")

    @validates("url")
    def _is_plain_url(self, url: str | None, **_: Any) -> None:
        if url is None:
            return
        try:
            destination_of(url)
        except Refused as refusal:
            raise ValidationError(str(refusal)) from None
        if "@" in urlsplit(url).netloc:
            raise ValidationError("A URL with credentials is a secret. Give it as url_ref.")

    @validates_schema
    def _has_one_url(self, channel: dict[str, Any], **_: Any) -> None:
        if (channel["url"] is None) == (channel["url_ref"] is None):
            raise ValidationError("Give either url or url_ref.", "url")


def required_secret(secrets: Secrets, reference: str) -> str:
    value = secrets.get(reference)
    if value is None:
        raise SecretMissing(reference)
    return value


def _failure_of(response: Response) -> Failure | None:
    if response.failure is not None:
        return Failure(response.failure, response.detail)
    if 200 <= response.status < 300:
        return None
    return Failure(
        f"HTTP {response.status}",
        retry_after=response.retry_after,
        is_about_message=response.status in _MESSAGE_REFUSED,
    )
