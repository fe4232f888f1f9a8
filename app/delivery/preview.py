"""Renders a message without sending it, for trying a template."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypedDict

from app.access.roles import Actor, Permission
from app.alerts.service import find_alert
from app.base.errors import Conflict
from app.delivery.channels import channels
from app.domain.channels.template import example_message
from app.domain.channels.templated import TemplatedChannel
from app.domain.events.model import event_from
from app.domain.messages.model import DeliveryKind
from app.store.runtime import UnitOfWork, transactional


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
    if not isinstance(channel, TemplatedChannel):
        raise Conflict("A webhook sends a fixed JSON body, so it has no text to preview.")
    message = example_message()
    if alert_id is not None:
        alert = find_alert(work, alert_id)
        kind = DeliveryKind.RESOLVED if alert.resolved_at else DeliveryKind.FIRED
        event = event_from(alert.body)
        message = example_message(kind, event, alert.id, alert.started_at, alert.resolved_at)
    tried = replace(channel, template=channel.template if template is None else template or None)
    notice, error = tried.notice_and_error([message], work.runtime.settings.public_url)
    return {"title": notice.title, "text": notice.text, "links": notice.links, "error": error}
