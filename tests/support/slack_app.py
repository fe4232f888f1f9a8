"""A stand-in for Slack's Web API, as a bot token sees it.

The arguments and error codes are those of Slack's OpenAPI description, and its SDK checks the
blocks and signs the presses.
"""

import json
import re
import time
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import urlencode

from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

TOKEN = "xoxb-a-token-for-tests"
SIGNING_SECRET = "a-signing-secret-for-tests"
ROOMS = {"alerts": "C0ALERTS", "other": "C0OTHER"}

_CONTENT = {"text", "blocks", "attachments", "as_user", "link_names", "parse"}
_POSTING = {"thread_ts", "username", "icon_emoji", "icon_url"}
# By method, the arguments that it requires and those that it allows.
_ARGUMENTS = {
    "chat.postMessage": (
        {"channel"},
        _CONTENT | _POSTING | {"mrkdwn", "reply_broadcast", "unfurl_links", "unfurl_media"},
    ),
    "chat.update": ({"channel", "ts"}, _CONTENT),
    "chat.postEphemeral": ({"channel", "user"}, _CONTENT | _POSTING),
}


class Refused(Exception):
    """With Slack's error code."""


@dataclass
class Posted:
    room: str
    ts: str
    body: dict
    replies: list = field(default_factory=list)

    @property
    def parts(self):
        blocks = self.body.get("blocks") or ()
        return [part for block in blocks for part in block.get("elements") or [block["text"]]]

    @property
    def title(self):
        return self.body["text"]

    @property
    def text(self):
        return "\n".join(one["text"] for one in self.parts if one["type"] != "button") or self.title

    @property
    def markup(self):
        """What Slack would turn into links and mentions."""
        marked_up = [part["text"] for part in self.parts if part["type"] == "mrkdwn"]
        return re.findall("<([^>]*)>", "\n".join([self.title, *marked_up]))

    @property
    def buttons(self):
        return {part["action_id"]: part for part in self.parts if part["type"] == "button"}

    @property
    def is_broadcast(self):
        return self.body.get("reply_broadcast", False)


class SlackApp:
    def __init__(self, world, receiver):
        self.world = world
        self.receiver = receiver
        # Without the replies, which their first message holds.
        self.messages = []
        self.ephemeral = []
        self.archived = set()
        self.problems = []
        # By method: error codes, answers, or functions that give one, to use before anything else.
        self.next_answers = {method: [] for method in _ARGUMENTS}
        self._numbers = count(1)
        receiver.answer = self._answer

    def add_channel(self, **more):
        spec = {
            "name": "ops",
            "kind": "slack",
            "channel": "#alerts",
            "token_ref": self.world.secret("BOT", TOKEN),
            "signing_secret_ref": self.world.secret("SIGNING", SIGNING_SECRET),
            "api_url": f"{self.receiver.url}/api",
        }
        return self.world.post("/channels", spec | more)

    def signed_press(self, message, action, member, secret=SIGNING_SECRET, age=0):
        """The body and headers that Slack would post."""
        shown = {name: message.body[name] for name in ("thread_ts",) if name in message.body}
        payload = {
            "type": "block_actions",
            "user": {"id": member, "team_id": "T0TEAM"},
            "channel": {"id": message.room},
            "message": {"ts": message.ts, **shown},
            "actions": [{**message.buttons[action], "action_ts": self._timestamp()}],
        }
        return signed(urlencode({"payload": json.dumps(payload)}), secret, age)

    def press(self, message, action, member, **signing):
        return self.post(*self.signed_press(message, action, member, **signing))

    def post(self, body, headers):
        client = self.world.app.test_client()
        with client.post("/hook/slack/actions", data=body, headers=headers) as response:
            return response.status_code

    def _answer(self, received):
        method, body = received.path.removeprefix("/api/"), received.body
        try:
            if self.next_answers[method]:
                answer = self.next_answers[method].pop(0)
                if isinstance(answer, str):
                    raise Refused(answer)
                return answer() if callable(answer) else answer
            if received.headers["Authorization"] != f"Bearer {TOKEN}":
                raise Refused("invalid_auth")
            self._check(method, body)
            answer = {"ok": True, **getattr(self, f"_{method[5:].lower()}")(body)}
        except Refused as refusal:
            answer = {"ok": False, "error": str(refusal)}
        return 200, {}, json.dumps(answer).encode()

    def _check(self, method, body):
        required, allowed = _ARGUMENTS[method]
        try:
            assert required <= body.keys() <= required | allowed, sorted(body)
            assert 0 < len(body["text"]) <= 4000
            for block in body.get("blocks", ()):
                assert block.get("elements") != []
                Block.parse(block).to_dict()
        except Exception as problem:
            self.problems.append(repr(problem))
            raise Refused("invalid_arguments") from None

    def _postmessage(self, body):
        name = body["channel"].removeprefix("#")
        room = f"D{name[1:]}" if name.startswith("U") else ROOMS.get(name, name)
        if room not in ROOMS.values() and not room.startswith("D"):
            raise Refused("channel_not_found")
        if room in self.archived:
            raise Refused("is_archived")
        posted = Posted(room, self._timestamp(), body)
        if "thread_ts" in body:
            self._find(room, body["thread_ts"], "thread_not_found").replies.append(posted)
        else:
            self.messages.append(posted)
        return {"channel": room, "ts": posted.ts, "message": body}

    def _update(self, body):
        posted = self._find(body["channel"], body["ts"], "message_not_found")
        if posted.room in self.archived:
            raise Refused("is_inactive")
        posted.body = posted.body | body
        return {"channel": posted.room, "ts": posted.ts, "message": body}

    def _postephemeral(self, body):
        self.ephemeral.append((body["user"], body["text"]))
        return {"message_ts": self._timestamp()}

    def _find(self, room, ts, error):
        for posted in self.messages:
            if (posted.room, posted.ts) == (room, ts):
                return posted
        raise Refused(error)

    def _timestamp(self):
        return f"1800000000.{next(self._numbers):06}"


def signed(body, secret=SIGNING_SECRET, age=0):
    timestamp = str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    return body, {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": timestamp,
        "X-Slack-Signature": signature,
    }
