"""A Discord channel's webhook."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated
from urllib.parse import parse_qsl, urlencode, urlsplit

from app.base.egress.messages import Request, Response
from app.base.fields import Choice, JsonObject
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, wait_in
from app.domain.channels.model import ChannelSchema
from app.domain.channels.templated import ChatWebhook
from app.domain.channels.text import truncated, without_markdown
from app.domain.events.severity import CRITICAL, INFO, WARNING
from app.domain.messages.model import DeliveryKind, Failure, Message
from app.domain.messages.rate_limit import RateLimit

LONGEST_TITLE = 256
LONGEST_DESCRIPTION = 4096

_COLOURS = {CRITICAL: 0xD92D20, WARNING: 0xF79009, INFO: 0x2E90FA}
_RESOLVED_COLOUR = 0x12B76A
_SUPPRESS_NOTIFICATIONS = 1 << 12


@dataclass(frozen=True, kw_only=True)
class DiscordChannel(ChatWebhook):
    kind: Annotated[str, Choice(["discord"])]

    message_id_path = ("id",)

    @property
    def rate_limit(self) -> RateLimit:
        return RateLimit(timedelta(seconds=2.1))

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice = self.notice(messages, context)
        links = notice.markdown_links
        text = truncated(notice.text, LONGEST_DESCRIPTION - len(links) - 1, without_markdown)
        colour = _RESOLVED_COLOUR if notice.is_resolved else _COLOURS[notice.severity]
        body: JsonObject = {
            # Outside the embed, so that a phone's notification shows it.
            "content": f"**{truncated(notice.title, LONGEST_TITLE, without_markdown)}**",
            "embeds": [{"description": f"{text}\n{links}", "color": colour}],
            "allowed_mentions": {"parse": []},
        }
        if messages[0].kind is DeliveryKind.ACKNOWLEDGED:
            body["flags"] = _SUPPRESS_NOTIFICATIONS
        if notice.is_plain:
            del body["embeds"]
            # The brackets keep Discord from fetching the address for a preview.
            body["content"] = f"{without_markdown(notice.title)}\n<{notice.text}>"
        return json_request(_waiting_for_result(url), body)

    def refusal(self, response: Response) -> Failure:
        return replace(super().refusal(response), retry_after=wait_in(response, "retry_after"))


class DiscordChannelSchema(ChannelSchema):
    model = DiscordChannel


def _waiting_for_result(url: str) -> str:
    """Otherwise Discord answers before it has saved the message, and reports no error."""
    parts = urlsplit(url)
    query = {**dict(parse_qsl(parts.query)), "wait": "true"}
    return parts._replace(query=urlencode(query)).geturl()
