"""A message's buttons, the links that stand in for them, and the answer to a press."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from app.base.fields import NAME_PATTERN, JsonObject
from app.domain.channels.context import RenderContext
from app.domain.channels.notice import Notice
from app.domain.channels.slack.blocks import ACKNOWLEDGE, SILENCE, escaped, link
from app.domain.channels.slack.ids import (
    MEMBER_PATTERN,
    Asker,
    MessageId,
    invitation_for,
)
from app.domain.messages.model import Message

NOT_LINKED = "Nothing was done, because Tocsin does not know which of its users you are."


class Press(NamedTuple):
    action: str
    channel: str
    # The newest alert that the message showed. No one has seen a later one in it.
    newest_id: int
    thread: MessageId
    member: str


class _Identified(msgspec.Struct):
    id: str


class _Action(msgspec.Struct):
    action_id: str
    value: str


class _Posted(msgspec.Struct):
    ts: str
    thread_ts: str | None = None


class _Payload(msgspec.Struct):
    """The part of Slack's `block_actions` that Tocsin reads."""

    user: _Identified
    channel: _Identified
    message: _Posted
    actions: tuple[_Action]


def buttons_for(channel: str, alert_ids: Sequence[int], actions: Sequence[str]) -> dict[str, str]:
    return dict.fromkeys(actions, f"{channel} {max(alert_ids)}")


def read_press(payload: str) -> Press | None:
    """None if it tells of anything but a press on one of Tocsin's buttons."""
    try:
        told = msgspec.json.decode(payload, type=_Payload)
    except (ValueError, RecursionError):
        return None
    [action] = told.actions
    value = re.fullmatch(f"({NAME_PATTERN}) ([0-9]{{1,18}})", action.value)
    thread = MessageId(told.channel.id, told.message.thread_ts or told.message.ts)
    if value is None or action.action_id not in (ACKNOWLEDGE, SILENCE):
        return None
    if not thread.is_valid or not re.fullmatch(MEMBER_PATTERN, told.user.id):
        return None
    return Press(action.action_id, value[1], int(value[2]), thread, told.user.id)


def links_for(
    notice: Notice, alert_ids: Sequence[int], actions: Sequence[str], public_url: str
) -> dict[str, str]:
    """The console's pages that do what the buttons would."""
    own_page = notice.links.get("Alert") or notice.links.get("Alerts") or public_url
    one_alert = f"{public_url}/new/silence?alert={alert_ids[0]}"
    pages = {ACKNOWLEDGE: own_page, SILENCE: one_alert if len(set(alert_ids)) == 1 else own_page}
    return {action.capitalize(): pages[action] for action in actions}


def answer_body(answer: Message, context: RenderContext) -> JsonObject:
    """Only the member who pressed the button sees it."""
    room, member = Asker.parse(answer.key)
    text = escaped(answer.note or "")
    if answer.note == NOT_LINKED:
        invitation = invitation_for(context.keyring, member, answer.queued_at)
        address = f"{context.settings.public_url}/slack/link?invitation={invitation}"
        text += f" {link('Link your account', address)}, then press the button again."
    return {"channel": room, "user": member, "text": text}
