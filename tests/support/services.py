"""Local stand-ins for the hosted services. Each refuses what the real one documents as wrong."""

import json
import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

TOKEN = "123456:a-token-for-tests"


def characters(text):
    return len(text.encode("utf-16-le")) // 2


class Service:
    kind = ""
    path = ""
    success = 200
    # At most this many requests in that many seconds.
    rate = None

    def __init__(self, world, receiver):
        self.world = world
        self.receiver = receiver
        self.url = receiver.url + self.path
        self.problems = []
        self.arrivals = []
        self.next_answers = []
        receiver.answer = self._answer

    def add_channel(self, **more):
        spec = {"name": "ops", "kind": self.kind, "min_severity": "info", **self.settings(), **more}
        return self.world.post("/channels", spec)

    def settings(self):
        return {"url_ref": self.world.secret("URL", self.url)}

    @property
    def bodies(self):
        return [received.body for received in self.receiver.accepted]

    @property
    def texts(self):
        return [self.shown(body) for body in self.bodies]

    def too_many(self, seconds):
        return 429, {"Retry-After": seconds}

    def _answer(self, received):
        if self.next_answers:
            return self.next_answers.pop(0)
        try:
            assert received.headers["Content-Type"] == "application/json"
            self.check(received, received.body)
            self._count_arrival()
        except (AssertionError, KeyError) as problem:
            self.problems.append(repr(problem))
            return 400
        return self.success

    def _count_arrival(self):
        if self.rate and (now := getattr(self.world, "now", None)):
            most, seconds = self.rate
            recent = [at for at in self.arrivals if now - at < timedelta(seconds=seconds)]
            assert len(recent) < most, "over the rate limit"
            self.arrivals.append(now)


class Slack(Service):
    kind, path, rate = "slack", "/services/T0/B0/secret", (1, 1)

    def check(self, received, body):
        assert received.path == self.path
        assert 0 < characters(body["text"]) <= 40_000
        assert not re.search("[<>]|&(?!amp;|lt;|gt;)", body["text"])
        assert body["mrkdwn"] is False and body["unfurl_links"] is False
        assert "blocks" not in body or 0 < len(body["blocks"]) <= 50
        for block in body.get("blocks", ()):
            if block["type"] == "context":
                assert 0 < len(block["elements"]) <= 10
                for link in block["elements"]:
                    assert link["verbatim"] and characters(link["text"]) <= 3000
                    assert re.fullmatch(r"<https?://[^<>|\s]+\|\w+>", link["text"])
            else:
                assert block["text"]["type"] == "plain_text"
                limit = {"header": 150, "section": 3000}[block["type"]]
                assert 0 < characters(block["text"]["text"]) <= limit

    def shown(self, body):
        if "blocks" not in body:
            return body["text"]
        texts = [
            part for block in body["blocks"] for part in block.get("elements") or [block["text"]]
        ]
        return "\n".join(part["text"] for part in texts)


class Discord(Service):
    kind, path, rate = "discord", "/api/webhooks/1/secret?thread_id=7", (30, 60)

    def check(self, received, body):
        assert parse_qs(urlsplit(received.path).query) == {"thread_id": ["7"], "wait": ["true"]}
        assert body["allowed_mentions"] == {"parse": []}
        assert characters(body["content"]) <= 2000
        if "embeds" not in body:
            assert_no_markdown(body["content"].partition("\n")[0])
            return
        [embed] = body["embeds"]
        assert 0 < characters(embed["description"]) <= 4096
        text, _, links = embed["description"].rpartition("\n")
        assert re.fullmatch(r"(\[\w+\]\(https?://[^\s()]+\)( · )?)+", links)
        assert_no_markdown(body["content"][2:-2] + text)

    def shown(self, body):
        descriptions = [embed["description"] for embed in body.get("embeds", ())]
        return unescaped("\n".join([body["content"], *descriptions]))

    def too_many(self, seconds):
        return 429, {}, json.dumps({"retry_after": seconds - 0.5, "global": False}).encode()


class Teams(Service):
    kind, path, success, rate = "teams", "/workflows/1/invoke?sig=secret", 202, (25, 300)

    def check(self, received, body):
        assert received.path == self.path and len(received.raw) <= 28_000
        [attachment] = body["attachments"]
        assert body["type"] == "message"
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        card = attachment["content"]
        assert card["type"] == "AdaptiveCard" and "entities" not in card.get("msteams", ())
        assert {block["type"] for block in card["body"]} == {"RichTextBlock"}
        assert all(run["type"] == "TextRun" and run["text"] for run in self._runs(card))
        assert all(action["url"].startswith("http") for action in card.get("actions", ()))

    def shown(self, body):
        card = body["attachments"][0]["content"]
        lines = [run["text"] for run in self._runs(card)] + [
            a["url"] for a in card.get("actions", ())
        ]
        return "\n".join(lines)

    def _runs(self, card):
        return [run for block in card["body"] for run in block["inlines"]]


class Telegram(Service):
    kind, rate = "telegram", (20, 60)

    def settings(self):
        return {"url": self.url, "token_ref": self.world.secret("BOT", TOKEN), "chat_id": -100123}

    def check(self, received, body):
        assert received.path == f"/bot{TOKEN}/sendMessage"
        assert body["chat_id"] == "-100123" and "parse_mode" not in body
        assert 0 < characters(body["text"]) <= 4096
        assert body["link_preview_options"] == {"is_disabled": True}
        assert not re.search(r"@\w", body["text"])
        for bold in body.get("entities", ()):
            assert bold["length"] == characters(body["text"].partition("\n")[0])

    def shown(self, body):
        return body["text"]

    def too_many(self, seconds):
        return 429, {}, json.dumps({"ok": False, "parameters": {"retry_after": seconds}}).encode()


class Ntfy(Service):
    kind, rate = "ntfy", (72, 60)

    def settings(self):
        return {"url": self.url, "topic": "ops", "token_ref": self.world.secret("NTFY", TOKEN)}

    def check(self, received, body):
        assert received.path == "/" and received.headers["Authorization"] == f"Bearer {TOKEN}"
        assert len(received.raw) <= 8192 and len(body["message"].encode()) < 4096
        assert (
            body["topic"] == "ops"
            and 1 <= body["priority"] <= 5
            and len(body.get("actions", ())) <= 3
        )
        assert not body.get("markdown")

    def shown(self, body):
        return "\n".join(
            [body["title"], body["message"], *(a["url"] for a in body.get("actions", ()))]
        )


class Pager(Service):
    """Keeps incidents as the service does."""

    def __init__(self, world, receiver):
        super().__init__(world, receiver)
        self.open = set()
        self.acknowledged = set()
        self.opened = 0

    def keep(self, key, is_closing):
        self.opened += not is_closing and key not in self.open
        self.open = self.open - {key} if is_closing else self.open | {key}
        self.acknowledged &= self.open

    @property
    def ringing(self):
        """The incidents for which the service still wakes people."""
        return self.open - self.acknowledged


class PagerDuty(Pager):
    kind, path, success, rate = "pagerduty", "/v2/enqueue", 202, (120, 60)

    def settings(self):
        return {"url": self.url, "routing_key_ref": self.world.secret("KEY", TOKEN)}

    def check(self, received, body):
        assert received.path == self.path and len(received.raw) <= 512_000
        assert body["routing_key"] == TOKEN and 0 < len(body["dedup_key"]) <= 255
        if body["event_action"] == "acknowledge":
            self.acknowledged |= {body["dedup_key"]} & self.open
            return
        if body["event_action"] != "resolve":
            payload = body["payload"]
            assert body["event_action"] == "trigger" and payload["source"]
            assert 0 < len(payload["summary"].encode()) <= 1024
            assert payload["severity"] in ("critical", "error", "warning", "info")
        self.keep(body["dedup_key"], body["event_action"] == "resolve")

    def shown(self, body):
        if body["event_action"] == "resolve":
            return "Resolved"
        if body["event_action"] == "acknowledge":
            return "Acknowledged"
        if "links" not in body:
            return body["payload"]["summary"]
        links = [body["client_url"], *(link["href"] for link in body["links"])]
        payload = body["payload"]
        return "\n".join([payload["summary"], payload["custom_details"]["details"], *links])


class GoAlert(Pager):
    kind, success = "goalert", 204

    def settings(self):
        return {"url": self.url, "token_ref": self.world.secret("KEY", TOKEN)}

    def check(self, received, body):
        assert received.path == "/api/v2/generic/incoming"
        assert received.headers["Authorization"] == f"Bearer {TOKEN}"
        assert 0 < len(body["summary"].encode()) <= 1024 and len(body["details"].encode()) <= 6144
        assert 0 < len(body["dedup"]) <= 512
        assert_no_markdown(body["details"].rpartition("\n")[0])
        self.keep(body["dedup"], body.get("action") == "close")

    def shown(self, body):
        return f"{body['summary']}\n{unescaped(body['details'])}"


def assert_no_markdown(text):
    assert not re.search(r"[\\*_~`|<>#\[\]]|@\w", re.sub(r"\\.", " ", text)), text


def unescaped(text):
    return re.sub(r"\\(.)", r"\1", text)


PAGERS = [PagerDuty, GoAlert]
SERVICES = [Slack, Discord, Teams, Telegram, Ntfy, *PAGERS]
