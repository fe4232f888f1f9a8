"""A signed JSON message to a receiver of the operator's own."""

import hashlib
import hmac
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import msgspec
from marshmallow import ValidationError, validates_schema

from app.channels.http import HttpChannel, HttpChannelSchema, required_secret
from app.channels.model import Channel, Transports
from app.egress.http import Request
from app.egress.policy import Refused, destination_of
from app.errors import Invalid
from app.events.model import FIRING, Event
from app.events.severity import INFO
from app.fields import Choice, SecretRef
from app.outbox.model import DeliveryKind, Message
from app.secrets import Secrets

CONTRACT_VERSION = 1

_TEST_EVENT = Event(
    source="tocsin",
    kind="test",
    name="Test message",
    status=FIRING,
    severity=INFO,
    summary="Someone asked Tocsin to test this channel. Nothing is wrong.",
)
_HMAC_BLOCK = hashlib.sha256().block_size


@dataclass(frozen=True, kw_only=True)
class WebhookChannel(HttpChannel):
    secret_ref: str | None = None
    previous_secret_ref: str | None = None

    def request(self, url: str, messages: Sequence[Message], transports: Transports) -> Request:
        [message] = messages
        timestamp = int(time.time())
        body = msgspec.json.encode(
            {
                "version": CONTRACT_VERSION,
                "event": message.kind,
                **_subject(message, transports),
                "installation": transports.settings.installation,
                "sentAt": datetime.fromtimestamp(timestamp, UTC),
            }
        )
        headers = {
            "Content-Type": "application/json",
            "Tocsin-Event-Id": str(message.id),
            "Tocsin-Timestamp": str(timestamp),
        }
        if keys := self._signing_keys(transports.secrets):
            signed = b"%d.%s" % (timestamp, body)
            signatures = (f"v1={hmac.digest(k.encode(), signed, 'sha256').hex()}" for k in keys)
            headers["Tocsin-Signature"] = ",".join(signatures)
        return Request(url, headers, body)

    def check_beside(self, others: Iterable[Channel], secrets: Secrets) -> None:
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

    def _signing_keys(self, secrets: Secrets) -> list[str]:
        if self.secret_ref is None:
            return []
        keys = [required_secret(secrets, self.secret_ref)]
        # Removing the old secret is the last step of a rotation, and must not stop messages.
        if self.previous_secret_ref and (previous := secrets.get(self.previous_secret_ref)):
            keys.append(previous)
        return keys

    def _endpoint(self, secrets: Secrets) -> object:
        url = self.known_url(secrets) or ""
        try:
            return destination_of(url), urlsplit(url).path or "/", urlsplit(url).query
        except Refused:
            return self.url_ref

    def _key_identities(self, secrets: Secrets) -> set[str | bytes]:
        references = [ref for ref in (self.secret_ref, self.previous_secret_ref) if ref]
        values = filter(None, map(secrets.get, references))
        return {*references, *(_as_hmac_sees_it(value.encode()) for value in values)}


class WebhookChannelSchema(HttpChannelSchema):
    model = WebhookChannel
    kind = Choice(["webhook"], required=True)
    secret_ref = SecretRef("The secret that signs each message.")
    previous_secret_ref = SecretRef("During a rotation, the old secret: it signs too.")

    @validates_schema
    def _previous_follows_current(self, channel: dict[str, Any], **_: Any) -> None:
        if channel["previous_secret_ref"] and not channel["secret_ref"]:
            raise ValidationError("Give the new secret here.", "secret_ref")


def _subject(message: Message, transports: Transports) -> dict[str, Any]:
    if (approval := message.approval) is None:
        return {"alert": _alert(message, transports.settings.public_url)}
    url = transports.link_to(approval)
    return {"approval": {"pending": approval.pending, "expiresAt": approval.expires_at, "url": url}}


def _alert(message: Message, public_url: str) -> dict[str, Any]:
    event = _TEST_EVENT if message.kind is DeliveryKind.TEST else message.event
    if event is None:
        raise LookupError(f"alert {message.alert_id} is gone")
    return {
        "id": message.alert_id,
        "rule": event.name,
        "title": event.name,
        "subject": event.instance or event.host,
        "severity": event.severity,
        "summary": event.summary,
        "value": event.value,
        "threshold": event.threshold,
        "startedAt": message.started_at,
        "firedAt": message.fired_at,
        "resolvedAt": message.resolved_at if message.kind is DeliveryKind.RESOLVED else None,
        "source": event.source,
        "host": event.host,
        "labels": event.labels,
        "annotations": event.annotations,
        "url": f"{public_url}/api/v1/alerts/{message.alert_id}" if message.alert_id else public_url,
        "sourceUrl": event.url or None,
        **_log(message, event),
    }


def _log(message: Message, event: Event) -> dict[str, Any]:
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
