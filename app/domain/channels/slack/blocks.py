"""A message in Slack's Block Kit. An alert's words go only where Slack reads no markup."""

import html
from collections.abc import Iterator, Mapping, Sequence

from app.base.fields import JsonObject
from app.domain.channels.notice import Notice
from app.domain.channels.text import truncated, without_mentions
from app.domain.threads import OnCall

LONGEST_HEADER = 150
LONGEST_TEXT = 3000

ACKNOWLEDGE, SILENCE = "acknowledge", "silence"
_BUTTON_LABELS = {ACKNOWLEDGE: "Acknowledge", SILENCE: "Silence for 1 hour"}


def message_body(
    notice: Notice, mentions: str = "", buttons: Mapping[str, str] | None = None
) -> JsonObject:
    """`mentions` is markup. `buttons` gives each button's value, by its action."""
    if notice.is_plain:
        text = "\n".join(filter(None, (escaped(f"{notice.title}\n{notice.text}"), mentions)))
        return {"text": text, "mrkdwn": False, "unfurl_links": False}
    return {
        # What the notification shows.
        "text": truncated(notice.title, LONGEST_TEXT, escaped),
        "mrkdwn": False,
        "blocks": list(_blocks(notice, mentions, buttons or {})),
        "unfurl_links": False,
        "unfurl_media": False,
    }


def mentions_of(on_call: Sequence[OnCall]) -> str:
    return "\n".join(map(_mention, on_call))


def link(label: str, address: str) -> str:
    return f"<{escaped(address)}|{label}>"


def escaped(text: str) -> str:
    return html.escape(without_mentions(text), quote=False)


def _blocks(notice: Notice, mentions: str, buttons: Mapping[str, str]) -> Iterator[JsonObject]:
    yield {"type": "header", "text": _plain(notice.title, LONGEST_HEADER)}
    if notice.text:
        yield {"type": "section", "text": _plain(notice.text, LONGEST_TEXT)}
    if mentions:
        yield {"type": "section", "text": _marked_up(mentions)}
    if buttons:
        yield {"type": "actions", "elements": [_button(*one) for one in buttons.items()]}
    links = (link(label, address) for label, address in notice.links.items())
    if elements := [_marked_up(one) for one in links if len(one) <= LONGEST_TEXT]:
        yield {"type": "context", "elements": elements}


def _mention(on_call: OnCall) -> str:
    if on_call.person is None:
        return f"No one is on call for {on_call.rota}"
    who = f"<@{on_call.member}>" if on_call.member else on_call.person
    return f"On call for {on_call.rota}: {who}"


def _button(action: str, value: str) -> JsonObject:
    label = _plain(_BUTTON_LABELS[action], LONGEST_HEADER)
    button = {"type": "button", "action_id": action, "text": label, "value": value}
    return {**button, "style": "primary"} if action == ACKNOWLEDGE else button


def _plain(text: str, limit: int) -> JsonObject:
    return {"type": "plain_text", "text": truncated(text, limit, without_mentions), "emoji": False}


def _marked_up(text: str) -> JsonObject:
    return {"type": "mrkdwn", "text": text, "verbatim": True}
