"""A Microsoft Teams workflow that posts an Adaptive Card."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from app.base.egress.messages import Request
from app.base.fields import Choice, JsonObject
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request
from app.domain.channels.model import ChannelSchema
from app.domain.channels.templated import ChatWebhook
from app.domain.channels.text import json_bytes, truncated
from app.domain.events.severity import CRITICAL, INFO, WARNING
from app.domain.messages.model import Message
from app.domain.messages.rate_limit import RateLimit

# Together with the links, these keep the card well under 28 KB.
LONGEST_TITLE = 256
LARGEST_TEXT = 6000
MOST_PARAGRAPHS = 30

_COLOURS = {CRITICAL: "Attention", WARNING: "Warning", INFO: "Default"}


@dataclass(frozen=True, kw_only=True)
class TeamsChannel(ChatWebhook):
    kind: Annotated[str, Choice(["teams"])]

    @property
    def rate_limit(self) -> RateLimit:
        # At most 25 in any 300 seconds.
        return RateLimit(timedelta(seconds=14.5), burst=4)

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice = self.notice(messages, context)
        colour = "Good" if notice.is_resolved else _COLOURS[notice.severity]
        title = truncated(notice.title, LONGEST_TITLE)
        lines = truncated(notice.text, LARGEST_TEXT, size=json_bytes).split("\n", MOST_PARAGRAPHS)
        card = {
            "type": "AdaptiveCard",
            "version": "1.4",
            "msteams": {"width": "Full"},
            "body": [
                _paragraph(title, weight="Bolder", size="Medium", color=colour),
                *(_paragraph(line) for line in lines if line),
            ],
            "actions": [
                {"type": "Action.OpenUrl", "title": label, "url": address}
                for label, address in notice.links.items()
            ],
        }
        if notice.is_plain:
            body = [_paragraph(notice.title), _paragraph(notice.text)]
            card = {"type": "AdaptiveCard", "version": "1.2", "body": body}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return json_request(url, {"type": "message", "attachments": [attachment]})


class TeamsChannelSchema(ChannelSchema):
    model = TeamsChannel


def _paragraph(text: str, **style: str) -> JsonObject:
    """A TextRun shows no Markdown, as a TextBlock would."""
    run = {"type": "TextRun", "text": text, **style}
    return {"type": "RichTextBlock", "spacing": "Small", "inlines": [run]}
