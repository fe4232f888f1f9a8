"""A topic on an ntfy server."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validates_schema

from app.base.egress.messages import Request
from app.base.fields import Choice, FullMatch, SecretRef, doc
from app.base.secrets import Secrets
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, url_field
from app.domain.channels.model import Channel, ChannelSchema
from app.domain.channels.templated import ChatService
from app.domain.channels.text import json_bytes, truncated
from app.domain.events.severity import CRITICAL, INFO, WARNING
from app.domain.messages.model import Message
from app.domain.messages.rate_limit import RateLimit

# In bytes. With the links, the whole request stays under 8 KiB.
LARGEST_TITLE = 250
LARGEST_MESSAGE = 3500
# ntfy refuses a message with more.
MOST_ACTIONS = 3

_TOPIC = r"[A-Za-z0-9_-]{1,64}"
_PRIORITIES = {CRITICAL: 5, WARNING: 4, INFO: 3}
_RESOLVED_PRIORITY = 2
_TAGS = {CRITICAL: "rotating_light", WARNING: "warning", INFO: "information_source"}


@dataclass(frozen=True, kw_only=True)
class NtfyChannel(ChatService):
    kind: Annotated[str, Choice(["ntfy"])]
    url: Annotated[str, url_field("The server's root, without the topic.")] = "https://ntfy.sh"
    topic: Annotated[
        str | None,
        fields.String(
            validate=FullMatch(_TOPIC, "Use up to 64 letters, digits, '_' or '-'."),
            metadata=doc("Give this or topic_ref, unless it is only for people's contacts."),
        ),
    ] = None
    topic_ref: Annotated[
        str | None,
        SecretRef(
            "The secret that holds the topic, if knowing it is enough to read it.", prompt="Topic"
        ),
    ] = None
    token_ref: Annotated[
        str | None,
        SecretRef("The secret that holds an access token.", prompt="Token"),
    ] = None

    pushes = True
    # Each message is a push to a phone.
    acknowledgement_kinds = ()
    message_id_path = ("id",)
    address_form = AddressForm(_TOPIC, "a topic of up to 64 letters, digits, '_' or '-'")

    @property
    def has_own_address(self) -> bool:
        return bool(self.topic or self.topic_ref)

    @property
    def rate_limit(self) -> RateLimit:
        return RateLimit(timedelta(seconds=5.1), burst=50)

    def is_shared_address(
        self, address: str, channels: Iterable[Channel], secrets: Secrets
    ) -> bool:
        # The servers are not compared, since one server may have several URLs.
        pushers = (one for one in channels if isinstance(one, NtfyChannel))
        topics = (secrets.get(one.topic_ref) if one.topic_ref else one.topic for one in pushers)
        return any(address == topic.strip() for topic in topics if topic)

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice = self.notice(messages, context)
        body: dict[str, Any] = {
            "topic": messages[0].address or self.topic or context.token(str(self.topic_ref)),
            "title": truncated(notice.title, LARGEST_TITLE, size=json_bytes),
            "message": truncated(notice.text or notice.title, LARGEST_MESSAGE, size=json_bytes),
            "priority": _RESOLVED_PRIORITY if notice.is_calm else _PRIORITIES[notice.severity],
            "tags": ["white_check_mark" if notice.is_resolved else _TAGS[notice.severity]],
        }
        if not notice.is_plain:
            body["click"] = next(iter(notice.links.values()))
            body["actions"] = [
                {"action": "view", "label": label, "url": address}
                for label, address in islice(notice.links.items(), MOST_ACTIONS)
            ]
        return json_request(url, body, self.token_ref and context.token(self.token_ref))


class NtfyChannelSchema(ChannelSchema):
    model = NtfyChannel
    address_fields = ("topic", "topic_ref")

    @validates_schema
    def _has_one_topic(self, channel: dict[str, Any], **_: Any) -> None:
        if channel["topic"] and channel["topic_ref"]:
            raise ValidationError("Give either topic or topic_ref.", "topic")
        if channel["url"].rstrip("/").endswith(f"/{channel['topic']}"):
            raise ValidationError("Give the server's root, without the topic.", "url")
