"""Twilio channels that would not hear of a failed page."""

from collections.abc import Iterator

from app.domain.channels.kinds.twilio import TwilioChannel
from app.resources.findings import Finding, Setup, warning


def callbacks_out_of_reach(setup: Setup) -> Iterator[Finding]:
    # Only the server knows its public URL.
    for kind, name, channel in setup.enabled_items("channel") if setup.public_url else ():
        wants_callbacks = isinstance(channel, TwilioChannel) and channel.callbacks
        if wants_callbacks and channel.callback_base(setup.public_url) is None:
            lost = "key presses and unanswered calls" if channel.rings else "undelivered messages"
            detail = f"Twilio cannot reach {setup.public_url}, so channel {name} will miss {lost}."
            remedy = "Set TOCSIN_PUBLIC_URL or callback_url, or turn off callbacks."
            yield warning(kind, name, detail, remedy)
