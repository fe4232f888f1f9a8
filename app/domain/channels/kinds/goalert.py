"""A GoAlert service, through a generic API integration key."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from marshmallow import ValidationError, validates

from app.base.egress.messages import Request
from app.base.fields import Choice, SecretRef
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, url_field
from app.domain.channels.templated import PagingChannel, PagingSchema
from app.domain.channels.text import json_bytes, truncated, without_markdown
from app.domain.messages.model import Message

LARGEST_SUMMARY = 1024
LARGEST_DETAILS = 6144

_ENDPOINT = "/api/v2/generic/incoming"
# The service has reached its limit of open alerts. A retry works once someone closes a few.
_LIMIT_REACHED = 409


@dataclass(frozen=True, kw_only=True)
class GoAlertChannel(PagingChannel):
    kind: Annotated[str, Choice(["goalert"])]
    url: Annotated[str, url_field("The GoAlert server.")] = field()
    token_ref: Annotated[
        str,
        SecretRef("The secret that holds the integration key.", prompt="Token"),
    ]

    # GoAlert limits a key's concurrent requests, not its request rate.
    most_in_flight: ClassVar[int] = 1

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice = self.notice(messages, context)
        links = notice.markdown_links
        text = truncated(notice.text, LARGEST_DETAILS - json_bytes(links), _as_markdown, json_bytes)
        body = {
            "summary": truncated(notice.title, LARGEST_SUMMARY, size=json_bytes),
            "details": f"{text}\n\n{links}".rstrip(),
            "dedup": messages[0].incident,
        }
        if notice.is_resolved:
            body["action"] = "close"
        endpoint = url.rstrip("/").removesuffix(_ENDPOINT) + _ENDPOINT
        return json_request(endpoint, body, context.token(self.token_ref))

    def is_permanent(self, status: int) -> bool:
        return status != _LIMIT_REACHED and super().is_permanent(status)


class GoAlertChannelSchema(PagingSchema):
    model = GoAlertChannel

    @validates("url")
    def _holds_no_token(self, url: str, **_: Any) -> None:
        if urlsplit(url).query:
            raise ValidationError("Remove the ? and what follows. The token goes in token_ref.")


def _as_markdown(text: str) -> str:
    return without_markdown(text).replace("\n", "\n\n")
