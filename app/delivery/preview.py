"""Renders a message without sending it, for trying a template."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypedDict

from marshmallow import ValidationError

from app.access.roles import Actor, Permission
from app.alerts.service import find_alert
from app.base.errors import Invalid
from app.base.fields import describe_errors
from app.delivery.channels import channels
from app.domain.channels.context import RenderContext
from app.domain.channels.kinds.webhook import WebhookChannelSchema
from app.domain.channels.template import example_message
from app.domain.channels.templated import TemplatedChannel
from app.domain.channels.webhook.channel import WebhookChannel
from app.domain.events.model import event_from
from app.domain.messages.model import DeliveryKind, Message
from app.store.runtime import Runtime, UnitOfWork, transactional


class MessagePreview(TypedDict):
    title: str
    text: str
    links: Mapping[str, str]
    error: str | None


@transactional
def preview(
    work: UnitOfWork,
    actor: Actor,
    name: str,
    template: str | None = None,
    alert_id: int | None = None,
) -> MessagePreview:
    actor.require(Permission.CONFIGURE)
    channel = channels.find(work.config(), name)
    message = example_message()
    if alert_id is not None:
        alert = find_alert(work, alert_id)
        kind = DeliveryKind.RESOLVED if alert.resolved_at else DeliveryKind.FIRED
        event = event_from(alert.body)
        message = example_message(kind, event, alert.id, alert.started_at, alert.resolved_at)
    if isinstance(channel, WebhookChannel):
        text, error = preview_body(work.runtime, _with_body(channel, template), message)
        return {"title": "", "text": text, "links": {}, "error": error}
    assert isinstance(channel, TemplatedChannel)
    tried = replace(channel, template=channel.template if template is None else template or None)
    notice, error = tried.notice_and_error([message], work.runtime.settings.public_url)
    return {"title": notice.title, "text": notice.text, "links": notice.links, "error": error}


def preview_body(
    runtime: Runtime, channel: WebhookChannel, message: Message
) -> tuple[str, str | None]:
    """A webhook's JSON, and its template's error. It reads no secret."""
    context = RenderContext(runtime.secrets, runtime.settings, runtime.keyring)
    return channel.preview(message, context)


def _with_body(channel: WebhookChannel, body: str | None) -> WebhookChannel:
    if body is None:
        return channel
    schema = WebhookChannelSchema()
    try:
        tried: WebhookChannel = schema.load({**schema.dump(channel), "body": body or None})
    except ValidationError as error:
        raise Invalid("template", describe_errors(error.messages)) from None
    return tried
