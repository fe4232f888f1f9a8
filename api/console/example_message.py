"""What a channel would send, for a form that may not have been saved yet."""

import json
from typing import NamedTuple

from app.domain.channels.context import RenderContext
from app.domain.channels.kinds import CHANNEL_KINDS
from app.domain.channels.kinds.webhook import WebhookChannel
from app.domain.channels.template import example_message
from app.domain.channels.templated import TemplatedChannel
from app.store.runtime import Runtime


class Example(NamedTuple):
    # A webhook has no title, and its text is JSON.
    title: str | None
    text: str
    links: list[str]
    error: str | None = None


def example_for_kind(runtime: Runtime, kind: str, template: str | None, timezone: str) -> Example:
    """It reads no secret, and sends nothing."""
    messages = [example_message()]
    if not issubclass(CHANNEL_KINDS[kind].model, TemplatedChannel):
        context = RenderContext(runtime.secrets, runtime.settings, runtime.keyring)
        body = WebhookChannel(name="example", kind=kind).request("", messages, context).body
        return Example(None, json.dumps(json.loads(body or ""), indent=2), [])
    channel = TemplatedChannel(name="example", kind=kind, template=template, timezone=timezone)
    notice, error = channel.notice_and_error(messages, runtime.settings.public_url)
    return Example(notice.title, notice.text, list(notice.links), error)
