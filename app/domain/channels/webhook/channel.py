"""A webhook's settings, and the request that every format shares."""

import hashlib
import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

import msgspec
from marshmallow import fields, validate

from app.base.cron import DEFAULT_TIMEZONE, TimezoneField
from app.base.egress.messages import Request
from app.base.egress.policy import Refused, destination_of
from app.base.errors import Invalid
from app.base.fields import Choice, FullMatch, SecretRef, Text, doc
from app.base.secrets import BadSecret, Secrets
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.http import HttpChannel, url_field
from app.domain.channels.model import Channel
from app.domain.channels.webhook.custom_body import (
    LONGEST_BODY,
)
from app.domain.channels.webhook.own_body import CONTRACT_VERSION, own_content
from app.domain.headers import Headers, HeadersField, validate_header_secrets, with_headers
from app.domain.messages.model import Message, identity_of

OWN, STANDARD, ALERTMANAGER = "tocsin", "standard", "alertmanager"

_POST = "POST"
_ID_IN_URL = "{message_id}"
_GONE = 410
_HMAC_BLOCK = hashlib.sha256().block_size


@dataclass(frozen=True, kw_only=True)
class WebhookChannel(HttpChannel):
    url: Annotated[str | None, url_field("An https URL. Give this or url_ref.")] = None
    url_ref: Annotated[
        str | None,
        SecretRef(
            "The secret that holds the URL, when the URL is itself a secret.", prompt="Webhook URL"
        ),
    ] = None
    kind: Annotated[str, Choice(["webhook"])]
    secret_ref: Annotated[
        str | None,
        SecretRef(
            "The secret that signs each message.", prompt="Signing secret (empty for unsigned)"
        ),
    ] = None
    previous_secret_ref: Annotated[
        str | None,
        SecretRef(
            "The old secret, during a rotation. Messages are signed with both.", may_be_unset=True
        ),
    ] = None
    signature: Annotated[
        str,
        Choice([OWN, STANDARD], metadata=doc("Choose standard to sign as Standard Webhooks does.")),
    ] = OWN
    headers: Annotated[Headers, HeadersField()] = field(default_factory=dict)
    format: Annotated[
        str,
        Choice(
            [OWN, ALERTMANAGER],
            metadata=doc("Choose alertmanager for a receiver that was written for Alertmanager."),
        ),
    ] = OWN
    send_resolved: Annotated[
        bool, fields.Boolean(metadata=doc("It is also told when an alert ends."))
    ] = True
    receiver: Annotated[
        str | None,
        Text(metadata=doc("The receiver that Alertmanager's body names. By default, the channel.")),
    ] = None
    route_key: Annotated[
        str | None,
        Text(
            8192, metadata=doc("What groupKey starts with in Alertmanager's body. By default, {}.")
        ),
    ] = None
    max_alerts: Annotated[
        int | None,
        fields.Integer(
            strict=True,
            validate=validate.Range(0, 1_000_000),
            metadata=doc("The most alerts that Alertmanager's body lists. By default, all."),
        ),
    ] = None
    body: Annotated[
        str | None,
        Text(
            LONGEST_BODY, metadata=doc("JSON to send in place of Tocsin's. Its strings are Jinja.")
        ),
    ] = None
    body_secrets: Annotated[
        Mapping[str, str],
        fields.Dict(
            Text(256, validate=FullMatch(r"[^.]+(\.[^.]+)*", "Name a field, such as auth.token.")),
            SecretRef(""),
            validate=validate.Length(max=10),
            metadata=doc("Fields to add to the body, from named secrets."),
        ),
    ] = field(default_factory=dict)
    timezone: Annotated[str, TimezoneField("The zone of the times in its messages.")] = (
        DEFAULT_TIMEZONE
    )
    method: Annotated[str, Choice([_POST, "PUT"])] = _POST

    most_rows_in_message: ClassVar[int] = 1000
    # Only an operator knows what a custom receiver does with a message.
    address_form: ClassVar[AddressForm | None] = AddressForm(
        r".+", "the receiver's name for this person", is_self_service=False
    )

    @property
    def wants_resolves(self) -> bool:
        return self.send_resolved

    def content(self, messages: Sequence[Message], context: RenderContext, sent_at: int) -> object:
        """The body, before it is encoded."""
        return {
            "version": CONTRACT_VERSION,
            **own_content(messages, self.personal_link(messages[0], context), context),
            "installation": context.settings.installation,
            "sentAt": datetime.fromtimestamp(sent_at, UTC),
        }

    def preview(self, message: Message, context: RenderContext) -> tuple[str, str | None]:
        """The body without any secret, and its template's error."""
        return indented(self.content([message], context, int(time.time()))), None

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        identity, timestamp = identity_of(messages), int(time.time())
        body = msgspec.json.encode(self.content(messages, context, timestamp))
        headers = {
            "Content-Type": "application/json",
            "Tocsin-Event-Id": identity,
            "Tocsin-Timestamp": str(timestamp),
        }
        keys = self._signing_keys(context)
        if self.signature == STANDARD:
            headers |= _standard_headers(f"msg_{identity}", timestamp, body, keys)
        elif keys:
            signed = b"%d.%s" % (timestamp, body)
            signatures = (f"v1={hmac.digest(key, signed, 'sha256').hex()}" for key in keys)
            headers["Tocsin-Signature"] = ",".join(signatures)
        if self.headers:
            headers = with_headers(headers, self.headers, context.secrets)
        if _ID_IN_URL in url:
            # With the time, since row ids start again in a new database.
            url = url.replace(_ID_IN_URL, f"{messages[0].queued_at.timestamp():.0f}-{identity}")
        return Request(url, headers, body, method=None if self.method == _POST else self.method)

    def is_permanent(self, status: int) -> bool:
        """A custom receiver may return any status during a deployment, so most are retried."""
        return self.signature == STANDARD and status == _GONE

    def validate_secrets(self, secrets: Secrets) -> None:
        validate_header_secrets(self.headers, secrets)
        try:
            self._readable_keys(secrets)
        except BadSecret as problem:
            raise Invalid("secret_ref", f"The {problem}.") from None

    def validate_conflicts(self, others: Iterable[Channel], secrets: Secrets) -> None:
        """Whoever runs one receiver must not be able to sign for another."""
        if self.secret_ref is None:
            return
        for other in others:
            if not isinstance(other, WebhookChannel) or other.secret_ref is None:
                continue
            if self._endpoint(secrets) == other._endpoint(secrets):
                raise Invalid("url", f"The signed channel {other.name} has this URL. Use another.")
            if self._key_identities(secrets) & other._key_identities(secrets):
                raise Invalid(
                    "secret_ref", f"Channel {other.name} signs with this key. Use another."
                )

    def _signing_keys(self, context: RenderContext) -> list[bytes]:
        if self.secret_ref is None:
            return []
        keys = [self._key(self.secret_ref, context.secret(self.secret_ref))]
        # Removing the old secret is the last step of a rotation, and must not stop messages.
        if (old := self.previous_secret_ref) and (previous := context.secrets.get(old)):
            keys.append(self._key(old, previous))
        return keys

    def _key(self, reference: str, secret: str) -> bytes:
        if self.signature == OWN:
            return secret.encode()
        # As the standard's own libraries do, this takes it with or without its padding.
        encoded = secret.strip().removeprefix("whsec_").rstrip("=")
        with suppress(ValueError):
            if key := b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
                return key
        raise BadSecret(f"secret {reference} must be whsec_ followed by base64")

    def _readable_keys(self, secrets: Secrets) -> list[bytes]:
        values = {reference: secrets.get(reference) for reference in self._references}
        return [self._key(reference, value) for reference, value in values.items() if value]

    @property
    def _references(self) -> list[str]:
        return [ref for ref in (self.secret_ref, self.previous_secret_ref) if ref]

    def _endpoint(self, secrets: Secrets) -> object:
        url = self.known_url(secrets) or ""
        try:
            return destination_of(url), urlsplit(url).path or "/", urlsplit(url).query
        except Refused:
            return self.url_ref

    def _key_identities(self, secrets: Secrets) -> set[str | bytes]:
        with suppress(BadSecret):
            return {*self._references, *map(_as_hmac_sees_it, self._readable_keys(secrets))}
        return set(self._references)


def indented(body: object) -> str:
    return msgspec.json.format(msgspec.json.encode(body)).decode()


def _standard_headers(
    message_id: str, timestamp: int, body: bytes, keys: list[bytes]
) -> dict[str, str]:
    signed = b"%s.%d.%s" % (message_id.encode(), timestamp, body)
    signatures = (b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }


def _as_hmac_sees_it(key: bytes) -> bytes:
    """HMAC hashes a long key and pads a short one with zeros, so unequal texts can be one key."""
    shortened = hashlib.sha256(key).digest() if len(key) > _HMAC_BLOCK else key
    return shortened.ljust(_HMAC_BLOCK, b"\0")
