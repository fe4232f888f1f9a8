"""A Slack incoming webhook."""

import html
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from app.channels.http import SecretUrlSchema, json_request
from app.channels.text import fitted, without_mentions
from app.channels.transports import Transports
from app.channels.worded import ChatSchema, ServiceChannel
from app.egress.http import Request
from app.fields import Choice
from app.outbox.model import Message
from app.outbox.pace import Pace

LONGEST_HEADER = 150
LONGEST_TEXT = 3000


class SlackChannel(ServiceChannel):
    @property
    def pace(self) -> Pace:
        return Pace(timedelta(seconds=1.1))

    def request(self, url: str, messages: Sequence[Message], transports: Transports) -> Request:
        notice = self.notice(messages, transports)
        blocks = [_plain("header", notice.title, LONGEST_HEADER)]
        if notice.text:
            blocks.append(_plain("section", notice.text, LONGEST_TEXT))
        marked_up = (f"<{_escaped(address)}|{label}>" for label, address in notice.links.items())
        links = [
            {"type": "mrkdwn", "text": link, "verbatim": True}
            for link in marked_up
            if len(link) <= LONGEST_TEXT
        ]
        body = {
            # What the notification shows.
            "text": fitted(notice.title, LONGEST_TEXT, _escaped),
            "mrkdwn": False,
            "blocks": [*blocks, {"type": "context", "elements": links}],
            "unfurl_links": False,
            "unfurl_media": False,
        }
        return json_request(url, body)


class SlackChannelSchema(ChatSchema, SecretUrlSchema):
    model = SlackChannel

    kind = Choice(["slack"], required=True)


def _plain(block: str, text: str, limit: int) -> dict[str, Any]:
    shown = fitted(text, limit, without_mentions)
    return {"type": block, "text": {"type": "plain_text", "text": shown, "emoji": False}}


def _escaped(text: str) -> str:
    return html.escape(without_mentions(text), quote=False)
