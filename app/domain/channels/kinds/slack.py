"""Slack, through an app's bot token or through an incoming webhook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.egress.messages import Request, Response
from app.base.egress.policy import Destination
from app.base.errors import Invalid
from app.base.fields import Choice, JsonObject, Name, SecretRef, Text, doc
from app.base.secret_fields import SourceSecretRef
from app.base.secrets import Secrets
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, url_field, value_in
from app.domain.channels.model import ChannelSchema
from app.domain.channels.notice import Notice
from app.domain.channels.slack import blocks
from app.domain.channels.slack.answers import refusal_in
from app.domain.channels.slack.buttons import answer_body, buttons_for, links_for
from app.domain.channels.slack.ids import MEMBER_PATTERN, MessageId
from app.domain.channels.slack.manifest import can_slack_reach
from app.domain.channels.slack.standing import as_messages, is_unattended, with_standing
from app.domain.channels.templated import ChatService
from app.domain.messages.model import (
    FIRING_KINDS,
    Delivered,
    DeliveryKind,
    Failure,
    Message,
    Result,
)
from app.domain.messages.rate_limit import RateLimit
from app.domain.threads import Thread

SLACKS_API = "https://slack.com/api"
MOST_ROTAS = 10

_ONLY_FOR_AN_APP = ("signing_secret_ref", "mention_rotas")
# Someone has to act on these, so they must not be hidden in a thread.
_MUST_BE_NOTICED = (*FIRING_KINDS, DeliveryKind.UNACKNOWLEDGED)


def _check_channel(name: str) -> None:
    if not re.fullmatch(r"[#@]?[\w.-]+", name):
        raise ValidationError("Give a channel's name or ID, such as #alerts or C012AB3CD.")


@dataclass(frozen=True, kw_only=True)
class SlackChannel(ChatService):
    kind: Annotated[str, Choice(["slack"])]
    token_ref: Annotated[
        str | None, SecretRef("The secret that holds the app's bot token.", prompt="Bot token")
    ] = None
    channel: Annotated[
        str | None,
        Text(
            81,
            validate=_check_channel,
            metadata=doc("Where to post. Without it, an app sends only direct messages."),
        ),
    ] = None
    signing_secret_ref: Annotated[
        str | None,
        SourceSecretRef(
            "The secret that holds the app's signing secret. Without it, buttons are links.",
            prompt="Signing secret",
        ),
    ] = None
    mention_rotas: Annotated[
        Sequence[str],
        fields.List(
            Name(),
            validate=validate.Length(max=MOST_ROTAS),
            metadata=doc("The app mentions whoever is on call for these."),
        ),
    ] = field(default_factory=list)
    url_ref: Annotated[
        str | None,
        SecretRef(
            "The secret that holds an incoming webhook's URL, in place of an app.",
            prompt="Webhook URL",
        ),
    ] = None
    api_url: Annotated[str, url_field("Where the app calls Slack's Web API.")] = SLACKS_API

    message_id_path = ("ts",)
    address_form = AddressForm(MEMBER_PATTERN, "a Slack member ID, such as U012AB3CD")

    @property
    def is_app(self) -> bool:
        return self.token_ref is not None

    @property
    def rate_limit(self) -> RateLimit:
        # An edit follows most replies, and Slack allows 50 edits a minute.
        return RateLimit(timedelta(seconds=1.2 if self.is_app else 1.1))

    @property
    def has_own_address(self) -> bool:
        return bool(self.url_ref or self.channel)

    @property
    def is_private_to_address(self) -> bool:
        return self.is_app

    @property
    def keeps_threads(self) -> bool:
        return self.is_app

    @property
    def room(self) -> str:
        return (self.channel or "").removeprefix("#")

    @property
    def mentioned_rotas(self) -> Sequence[str]:
        return self.mention_rotas

    def has_buttons(self, public_url: str) -> bool:
        # A server that stands in for Slack may reach addresses that Slack cannot.
        is_slack_itself = urlsplit(self.api_url).hostname == urlsplit(SLACKS_API).hostname
        is_reached = can_slack_reach(public_url) or not is_slack_itself
        return self.signing_secret_ref is not None and is_reached

    def known_url(self, secrets: Secrets) -> str | None:
        return self.api_url if self.is_app else super().known_url(secrets)

    def destinations(self, secrets: Secrets) -> dict[str, Destination]:
        found = super().destinations(secrets)
        return {"api_url": found["url"]} if self.is_app else found

    def validate_secrets(self, secrets: Secrets) -> None:
        token = (secrets.get(self.token_ref) or "").strip() if self.token_ref else ""
        if token.startswith(("http", "xapp-")):
            problem = "This is not a bot token, which starts with xoxb-."
            raise Invalid("token_ref", f"{problem} An incoming webhook's URL goes in url_ref.")

    def render(self, messages: Sequence[Message], context: RenderContext) -> Request:
        if self.token_ref is None:
            return super().render(messages, context)
        method, body = self._call_for(messages, context)
        url = f"{self.api_url.rstrip('/')}/chat.{method}"
        # Otherwise Slack makes links and mentions of what it finds in `text`.
        request = json_request(url, {**body, "parse": "none"}, context.token(self.token_ref))
        request.headers["Content-Type"] += "; charset=utf-8"
        return request

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice, member = self.notice(messages, context), messages[0].address
        body = blocks.message_body(notice, f"For <@{member}>" if member else "")
        return json_request(url, {**body, "channel": self.channel} if self.channel else body)

    def read_answer(self, answer: Response) -> Result:
        result = super().read_answer(answer)
        if not self.is_app or isinstance(result, Failure):
            return result
        if value_in(answer, "ok") is not True:
            return Failure("the answer did not come from Slack's API")
        posted = MessageId(str(value_in(answer, "channel")), str(value_in(answer, "ts")))
        return Delivered(str(posted) if posted.is_valid else None)

    def refusal_despite_status(self, response: Response) -> Failure | None:
        return refusal_in(response)

    def _call_for(
        self, messages: Sequence[Message], context: RenderContext
    ) -> tuple[str, JsonObject]:
        first = messages[0]
        thread = first.thread or Thread()
        if first.kind is DeliveryKind.ANSWER:
            return "postEphemeral", answer_body(first, context)
        if first.kind is DeliveryKind.EDIT:
            return self._edit(first, thread, context)
        return "postMessage", self._news(messages, thread, context)

    def _news(
        self, messages: Sequence[Message], thread: Thread, context: RenderContext
    ) -> JsonObject:
        first, notice = messages[0], self.notice(messages, context)
        urgent = [one for one in messages if one.kind in _MUST_BE_NOTICED]
        firing = [
            one.alert_id
            for one in urgent
            # A button acts on the alerts of its thread, and only a firing begins one.
            if one.alert_id and not one.resolved_at and (thread.id or one.kind in FIRING_KINDS)
        ]
        is_in_room = first.address is None
        mentions = blocks.mentions_of(thread.on_call) if urgent and is_in_room else ""
        body = self._body(notice, firing, mentions, context)
        if thread.id is None:
            return {**body, "channel": first.address or self.channel}
        room, timestamp = MessageId.parse(thread.id)
        return {**body, "channel": room, "thread_ts": timestamp, "reply_broadcast": bool(urgent)}

    def _edit(
        self, edit: Message, thread: Thread, context: RenderContext
    ) -> tuple[str, JsonObject]:
        message = MessageId.parse(edit.key)
        notice = self.notice(as_messages(edit, thread.alerts), context)
        notice = with_standing(notice, thread.alerts, self._layout(context.settings.public_url))
        unattended = [alert for alert in thread.alerts if is_unattended(alert)]
        if unattended and (page_id := unattended[0].page_id):
            private = {"Acknowledge": context.acknowledge_link(page_id)}
            notice = replace(notice, links={**private, **notice.links})
        is_for_on_call = bool(unattended) and not message.is_direct
        mentions = blocks.mentions_of(thread.on_call) if is_for_on_call else ""
        firing = [alert for alert in thread.alerts if not alert.resolved_at]
        done = {
            blocks.ACKNOWLEDGE: all(alert.acknowledged_by for alert in firing),
            blocks.SILENCE: all(alert.silence for alert in firing),
        }
        actions = [action for action, is_done in done.items() if not is_done]
        body = self._body(notice, [alert.id for alert in firing], mentions, context, actions)
        if thread.is_gone:
            return "postMessage", {**body, "channel": message.room}
        # Blocks that are left out would stay as they were.
        content = {"text": body["text"], "blocks": body.get("blocks", [])}
        return "update", {**content, "channel": message.room, "ts": message.timestamp}

    def _body(
        self,
        notice: Notice,
        alert_ids: Sequence[int],
        mentions: str,
        context: RenderContext,
        actions: Sequence[str] = (blocks.ACKNOWLEDGE, blocks.SILENCE),
    ) -> JsonObject:
        """With a button, or else a link, for each action on those alerts."""
        public_url = context.settings.public_url
        if not alert_ids or notice.is_plain:
            return blocks.message_body(notice, mentions)
        if self.has_buttons(public_url):
            return blocks.message_body(notice, mentions, buttons_for(self.name, alert_ids, actions))
        links = {**links_for(notice, alert_ids, actions, public_url), **notice.links}
        return blocks.message_body(replace(notice, links=links), mentions)


class SlackChannelSchema(ChannelSchema):
    model = SlackChannel
    address_fields = ("channel", "url_ref")

    @validates_schema
    def _is_app_or_webhook(self, channel: dict[str, Any], **_: Any) -> None:
        if bool(channel["token_ref"]) == bool(channel["url_ref"]):
            problem = "Give either an app's bot token or an incoming webhook's URL, not both."
            if not channel["token_ref"]:
                problem = "Give an app's bot token (token_ref), or an incoming webhook (url_ref)."
            raise ValidationError(problem, "token_ref")
        for name in _ONLY_FOR_AN_APP if channel["url_ref"] else ():
            if channel[name]:
                problem = "An incoming webhook cannot use this. Remove it, or give a bot token."
                raise ValidationError(problem, name)
