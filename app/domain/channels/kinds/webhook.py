"""A signed JSON message to a custom receiver."""

import hashlib
import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from marshmallow import ValidationError, validates_schema

from app.base.egress.messages import Request
from app.base.egress.policy import Refused, destination_of
from app.base.errors import Invalid
from app.base.fields import Choice, JsonObject, SecretRef, doc
from app.base.secrets import Secrets
from app.domain.alerts.model import alert_url
from app.domain.alerts.subject import subject_of
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import BadSecret, RenderContext
from app.domain.channels.http import HttpChannel, url_field
from app.domain.channels.model import Channel, ChannelSchema
from app.domain.events.model import Event
from app.domain.messages.model import DeliveryKind, Message, identity_of

CONTRACT_VERSION = 1
OWN, STANDARD = "tocsin", "standard"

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

    most_rows_in_message: ClassVar[int] = 1000
    # Only an operator knows what a custom receiver does with a message.
    address_form = AddressForm(r".+", "the receiver's name for this person", is_self_service=False)

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        identity, timestamp = identity_of(messages), int(time.time())
        link = self.personal_link(messages[0], context)
        body = msgspec.json.encode(
            {
                "version": CONTRACT_VERSION,
                **_content(messages, link, context),
                "installation": context.settings.installation,
                "sentAt": datetime.fromtimestamp(timestamp, UTC),
            }
        )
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
        return Request(url, headers, body)

    def is_permanent(self, status: int) -> bool:
        """A custom receiver may return any status during a deployment, so most are retried."""
        return self.signature == STANDARD and status == _GONE

    def validate_secrets(self, secrets: Secrets) -> None:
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


class WebhookChannelSchema(ChannelSchema):
    model = WebhookChannel

    @validates_schema
    def _has_one_url(self, channel: dict[str, Any], **_: Any) -> None:
        if (channel["url"] is None) == (channel["url_ref"] is None):
            raise ValidationError("Give either url or url_ref.", "url")

    @validates_schema
    def _has_its_secret(self, channel: dict[str, Any], **_: Any) -> None:
        if channel["signature"] == STANDARD and not channel["secret_ref"]:
            raise ValidationError("Standard Webhooks are always signed.", "secret_ref")
        if channel["previous_secret_ref"] and not channel["secret_ref"]:
            raise ValidationError("Give the new secret here.", "secret_ref")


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


def _content(messages: Sequence[Message], link: str | None, context: RenderContext) -> JsonObject:
    first, public_url = messages[0], context.settings.public_url
    if (approval := first.approval) is not None:
        url = context.link_to(approval)
        shown = {"pending": approval.pending, "expiresAt": approval.expires_at, "url": url}
        return {"event": first.kind, "approval": shown}
    if first.address is not None:
        return {
            **_for_person(messages, link, public_url),
            "recipient": {"person": first.person, "to": first.address},
        }
    if first.group_key is None:
        return _entry(first, public_url)
    return _group(first.group_key, messages, [_entry(one, public_url) for one in messages])


def _entry(message: Message, public_url: str) -> JsonObject:
    return {"event": message.kind, "alert": _alert(message, public_url)}


def _group(key: str, messages: Sequence[Message], entries: Sequence[JsonObject]) -> JsonObject:
    numbered = [{"id": one.id, **entry} for one, entry in zip(messages, entries, strict=True)]
    return {"event": "group", "group": key, "messages": numbered}


def _for_person(messages: Sequence[Message], link: str | None, public_url: str) -> JsonObject:
    first = messages[0]
    if first.kind is DeliveryKind.HANDOVER:
        return {"event": first.kind, "text": first.note}
    # An alert that was paged again while its first page waited is listed once.
    messages = list({one.alert_id: one for one in messages}.values())
    entries = [{**_entry(one, public_url), "reason": one.note} for one in messages]
    for entry in entries if link else ():
        entry["alert"]["acknowledgeUrl"] = link
    return entries[0] if len(entries) == 1 else _group(first.recipient, messages, entries)


def _alert(message: Message, public_url: str) -> JsonObject:
    event = message.about
    return {
        "id": message.alert_id,
        "rule": event.name,
        "title": event.name,
        "subject": event.instance or event.host,
        # `subject` is older, and receivers rely on its meaning.
        "about": subject_of(event),
        "severity": event.severity,
        "summary": event.summary,
        "value": event.value,
        "threshold": event.threshold,
        "startedAt": message.started_at,
        "firedAt": message.fired_at,
        "resolvedAt": message.resolved_at if message.is_resolved else None,
        "source": event.source,
        "host": event.host,
        "labels": event.labels,
        "annotations": event.annotations,
        "url": alert_url(public_url, message.alert_id),
        "sourceUrl": event.url or None,
        **_log(message, event),
    }


def _log(message: Message, event: Event) -> JsonObject:
    if event.log is None or message.fired_at is None:
        return {}
    line = {
        "id": event.fingerprint,
        "type": "alert",
        "message": event.summary,
        "fields": event.log.fields,
        "dropped": event.log.dropped,
        "repeats": message.repeats,
        "created_at": int(message.fired_at.timestamp()),
    }
    return {"log": line}


def _as_hmac_sees_it(key: bytes) -> bytes:
    """HMAC hashes a long key and pads a short one with zeros, so unequal texts can be one key."""
    shortened = hashlib.sha256(key).digest() if len(key) > _HMAC_BLOCK else key
    return shortened.ljust(_HMAC_BLOCK, b"\0")
