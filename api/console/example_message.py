"""What a channel would send, for a form that may not have been saved yet."""

from typing import NamedTuple

from marshmallow import missing

from api.console.item_forms import posted_form
from app.delivery.preview import preview_body
from app.domain.channels.kinds import CHANNEL_KINDS
from app.domain.channels.kinds.webhook import WebhookChannelSchema
from app.domain.channels.template import example_message
from app.domain.channels.templated import TemplatedChannel
from app.domain.channels.webhook.channel import WebhookChannel
from app.store.runtime import Runtime

_SHAPE_THE_BODY = (
    "format",
    "receiver",
    "route_key",
    "group_by",
    "body",
    "body_secrets",
    "timezone",
)


class Example(NamedTuple):
    # A webhook has no title, and its text is JSON.
    title: str | None
    text: str
    links: list[str]
    error: str | None = None


def example_for_kind(runtime: Runtime, kind: str, template: str | None, timezone: str) -> Example:
    """It reads no secret, and sends nothing."""
    message = example_message()
    if not issubclass(CHANNEL_KINDS[kind].model, TemplatedChannel):
        body, error = preview_body(runtime, _posted_webhook(), message)
        return Example(None, body, [], error)
    channel = TemplatedChannel(name="example", kind=kind, template=template, timezone=timezone)
    notice, error = channel.notice_and_error([message], runtime.settings.public_url)
    return Example(notice.title, notice.text, list(notice.links), error)


def _posted_webhook() -> WebhookChannel:
    """The rest of the form may still be empty."""
    inputs = posted_form("channels").inputs
    values = {one.path: one.read() for one in inputs if one.path in _SHAPE_THE_BODY}
    given = {name: value for name, value in values.items() if value is not missing}
    spec = {"name": "example", "kind": "webhook", "url": "https://example.com", **given}
    channel: WebhookChannel = WebhookChannelSchema().load(spec)
    return channel
