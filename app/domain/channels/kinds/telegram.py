"""A Telegram bot that writes to one chat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import quote

from marshmallow import fields, pre_load, validate

from app.base.egress.messages import Request, Response
from app.base.fields import Choice, FullMatch, SecretRef, doc
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, number_in, url_field, value_in, wait_in
from app.domain.channels.model import ChannelSchema
from app.domain.channels.templated import ChatService
from app.domain.channels.text import truncated, utf16_units, without_mentions
from app.domain.messages.model import DeliveryKind, Failure, Message
from app.domain.messages.rate_limit import RateLimit

LONGEST_TITLE = 256
LONGEST_MESSAGE = 4096


@dataclass(frozen=True, kw_only=True)
class TelegramChannel(ChatService):
    kind: Annotated[str, Choice(["telegram"])]
    token_ref: Annotated[
        str,
        SecretRef("The secret that holds the bot's token.", prompt="Token"),
    ]
    chat_id: Annotated[
        str | None,
        fields.String(
            validate=FullMatch(
                r"(?:-?[0-9]{1,20}|@\w{1,64})", "Give a number, or @ and a channel's name."
            ),
            metadata=doc("Leave it out if the channel is only for people's contacts."),
        ),
    ] = None
    thread_id: Annotated[
        int | None,
        fields.Integer(
            strict=True, validate=validate.Range(1, 2**53), metadata=doc("A topic in a forum.")
        ),
    ] = None
    url: Annotated[str, url_field("The Bot API's server.")] = "https://api.telegram.org"

    message_id_path = ("result", "message_id")
    # The id of a group is negative.
    address_form = AddressForm(r"[0-9]{1,20}", "the number of a private chat, such as 123456789")

    @property
    def has_own_address(self) -> bool:
        return self.chat_id is not None

    @property
    def rate_limit(self) -> RateLimit:
        is_one_person = str(self.chat_id).isdigit()
        return RateLimit(timedelta(seconds=1.1 if is_one_person else 3.1))

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice = self.notice(messages, context)
        title = truncated(notice.title, LONGEST_TITLE, without_mentions)
        # Written out, because Telegram refuses a whole message if it rejects one link.
        links = notice.link_lines
        room = LONGEST_MESSAGE - utf16_units(f"{title}\n\n\n{links}")
        text = truncated(notice.text, room, without_mentions)
        body: dict[str, Any] = {
            "chat_id": messages[0].address or self.chat_id,
            # With no parse_mode, none of this is markup.
            "text": f"{title}\n{text}\n\n{links}".rstrip(),
            "entities": [{"type": "bold", "offset": 0, "length": utf16_units(title)}],
            "link_preview_options": {"is_disabled": True},
        }
        if notice.is_plain:
            del body["entities"]
        if messages[0].kind is DeliveryKind.ACKNOWLEDGED:
            body["disable_notification"] = True
        if self.thread_id is not None and messages[0].address is None:
            body["message_thread_id"] = self.thread_id
        token = quote(context.token(self.token_ref), safe=":")
        return json_request(f"{url.rstrip('/')}/bot{token}/sendMessage", body)

    def refusal(self, response: Response) -> Failure:
        failure = super().refusal(response)
        if moved_to := number_in(response, "parameters", "migrate_to_chat_id"):
            return replace(failure, reason=f"the chat has moved: set chat_id to {moved_to}")
        return replace(failure, retry_after=wait_in(response, "parameters", "retry_after"))

    def refusal_despite_status(self, response: Response) -> Failure | None:
        return Failure("Telegram refused it") if value_in(response, "ok") is False else None


class TelegramChannelSchema(ChannelSchema):
    model = TelegramChannel
    address_fields = ("chat_id",)

    @pre_load
    def _take_a_number_as_text(self, spec: dict[str, Any], **_: Any) -> dict[str, Any]:
        is_number = isinstance(spec.get("chat_id"), int)
        return {**spec, "chat_id": str(spec["chat_id"])} if is_number else spec
