"""A Slack incoming webhook."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from app.base.egress.messages import Request, Response
from app.base.fields import Choice, JsonObject
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, value_in
from app.domain.channels.model import ChannelSchema
from app.domain.channels.templated import ChatWebhook
from app.domain.channels.text import truncated, without_mentions
from app.domain.messages.model import Failure, Message
from app.domain.messages.rate_limit import RateLimit

LONGEST_HEADER = 150
LONGEST_TEXT = 3000

_ERROR_CODE = re.compile(r"[a-z_]{1,50}")
_BODY_ERRORS = {"invalid_blocks", "invalid_blocks_format", "invalid_arguments", "msg_too_long"}
_TEMPORARY_ERRORS = {
    "fatal_error",
    "internal_error",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
}


@dataclass(frozen=True, kw_only=True)
class SlackChannel(ChatWebhook):
    kind: Annotated[str, Choice(["slack"])]

    message_id_path = ("ts",)
    address_form = AddressForm(r"[UW][A-Z0-9]{2,20}", "a Slack member ID, such as U012AB3CD")

    @property
    def rate_limit(self) -> RateLimit:
        return RateLimit(timedelta(seconds=1.1))

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice = self.notice(messages, context)
        if notice.is_plain:
            text = _escaped(f"{notice.title}\n{notice.text}")
            return json_request(url, {"text": text, "mrkdwn": False, "unfurl_links": False})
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
            "text": truncated(notice.title, LONGEST_TEXT, _escaped),
            "mrkdwn": False,
            "blocks": [*blocks, {"type": "context", "elements": links}],
            "unfurl_links": False,
            "unfurl_media": False,
        }
        return json_request(url, body)

    def refusal_despite_status(self, response: Response) -> Failure | None:
        if value_in(response, "ok") is not False:
            return None
        code = str(value_in(response, "error"))
        return Failure(
            f"Slack refused it: {code}" if _ERROR_CODE.fullmatch(code) else "Slack refused it",
            retry_after=response.retry_after,
            is_about_message=code in _BODY_ERRORS,
            is_body_refused=code in _BODY_ERRORS,
            is_permanent=code not in _TEMPORARY_ERRORS,
        )


class SlackChannelSchema(ChannelSchema):
    model = SlackChannel


def _plain(block: str, text: str, limit: int) -> JsonObject:
    shown = truncated(text, limit, without_mentions)
    return {"type": block, "text": {"type": "plain_text", "text": shown, "emoji": False}}


def _escaped(text: str) -> str:
    return html.escape(without_mentions(text), quote=False)
