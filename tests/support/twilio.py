"""A stand-in for Twilio. What it requires is from Twilio's OpenAPI description and its SDK."""

import inspect
import json
import re
from base64 import b64encode
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.etree import ElementTree

from twilio.request_validator import RequestValidator
from twilio.rest.api.v2010.account.call import CallList
from twilio.rest.api.v2010.account.message import MessageList

ACCOUNT = "AC" + "0a" * 16
AUTH_TOKEN = "the-auth-token-of-the-account"
SENDER = "+15550199"

_PATH = re.compile(rf"/2010-04-01/Accounts/{ACCOUNT}/(Calls|Messages)\.json")
_RESOURCES = {"Calls": (CallList, "Twiml", 4000), "Messages": (MessageList, "Body", 1600)}


def error(status, code, message="refused", headers=None):
    body = {"code": code, "message": message, "status": status}
    return status, headers or {}, json.dumps(body).encode()


class Twilio:
    def __init__(self, world, receiver):
        self.world, self.receiver = world, receiver
        self.requests = []
        # Returns an answer to give instead of the usual one, or None.
        self.interfere = lambda form: None
        receiver.answer = self._answer

    def add_channel(self, name, mode, expect=201, **more):
        spec = {
            "name": name,
            "kind": "twilio",
            "mode": mode,
            "account_sid": ACCOUNT,
            "token_ref": self.world.secret("TWILIO", AUTH_TOKEN),
            "from": SENDER,
            "url": self.receiver.url,
        }
        return self.world.post("/channels", {**spec, **more}, expect=expect)

    @property
    def numbers(self):
        return [form["To"] for form in self.requests]

    def report(self, request, **fields):
        return self.call_back(request["StatusCallback"], fields)

    def press(self, call, key):
        """Returns what the call says next."""
        action = ElementTree.fromstring(call["Twiml"]).find("Gather").get("action")
        status, twiml = self.call_back(action, {"Digits": key, "CallStatus": "in-progress"})
        assert status == 200, twiml
        return words_in(twiml)

    def call_back(self, url, fields, token=AUTH_TOKEN, signed_url=None):
        """As through a proxy: Tocsin sees neither the URL's scheme nor its host."""
        form = {"AccountSid": ACCOUNT, **fields}
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Twilio-Signature": RequestValidator(token).compute_signature(
                signed_url or url, form
            ),
        }
        return self.world.send(
            "POST", url[url.index("/hook/") :], urlencode(form).encode(), headers
        )

    def _answer(self, received):
        login = b64encode(f"{ACCOUNT}:{AUTH_TOKEN}".encode()).decode()
        if not (path := _PATH.fullmatch(received.path)):
            return error(404, 20404)
        if received.headers["Authorization"] != f"Basic {login}":
            return error(401, 20003)
        form = dict(parse_qsl(received.raw.decode()))
        is_form = received.headers["Content-Type"] == "application/x-www-form-urlencoded"
        if not is_form or not _is_valid(form, *_RESOURCES[path[1]]):
            return error(400, 20001)
        if answer := self.interfere(form):
            return answer
        self.requests.append(form)
        sid = f"{'CA' if path[1] == 'Calls' else 'SM'}{len(self.requests):032x}"
        return 201, {}, json.dumps({"sid": sid, "status": "queued"}).encode()


def _is_valid(form, resource, content, longest):
    known = {
        name.title().replace("_", "") for name in inspect.signature(resource.create).parameters
    }
    if content == "Twiml":
        ElementTree.fromstring(form.get(content, ""))
    return (
        {"To", "From", content} <= form.keys() <= known
        and len(form[content]) <= longest
        and "_" not in urlsplit(form.get("StatusCallback", "")).netloc
    )


def words_in(twiml):
    return " ".join(ElementTree.fromstring(twiml).itertext())
