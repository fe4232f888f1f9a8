"""Text messages and calls to people's phones, through Twilio."""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from ipaddress import ip_address
from typing import Annotated, Any
from urllib.parse import urlencode, urlsplit

from marshmallow import ValidationError, fields, validates

from app.base.egress.messages import Request, Response
from app.base.fields import Choice, FullMatch, SecretRef, doc
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.http import HttpChannel, url_field, value_in
from app.domain.channels.model import ChannelSchema, MinSeverity
from app.domain.channels.notice import Notice
from app.domain.channels.templated import TemplatedChannel
from app.domain.channels.text import ELLIPSIS, short, truncated
from app.domain.channels.twiml import speech
from app.domain.messages.model import Failure, Message
from app.domain.messages.people import CALLS, TEXTS, PersonalLimit

# Under /hook, so that it works wherever senders can reach Tocsin.
CALLBACK_PATH = "/hook/twilio"

# Two parts of an SMS hold 306 Latin characters.
LONGEST_SMS = 300
# Twilio takes 4,000 characters of XML, and escaping can make a character eight.
LONGEST_SPEECH = 300
RINGS_FOR = timedelta(seconds=30)
# Twilio reports an SMS as failed once it has waited this long. Its default is ten hours.
SMS_WAITS_FOR = timedelta(minutes=10)

_PHONE_NUMBER = r"\+[1-9][0-9]{6,14}"
_NUMBER_FORM = "a phone number with its country code and no spaces, such as +15550100"
_SHORTEST_SMS_TEXT = 80
_LINES_OF_TEXT = 2
# One character outside the SMS alphabet makes each part hold less than half as much.
_OWN_PUNCTUATION = str.maketrans({ELLIPSIS: "...", "·": "-"})
_WEB_ADDRESS = re.compile(r"https?://\S+")
_PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".svc")

_ERRORS = {
    20003: "the account SID or the auth token is wrong",
    21211: "the number is not valid",
    21215: "the account may not call that country",
    21219: "a trial account calls only verified numbers",
    21408: "the account may not send to that country",
    21608: "a trial account sends only to verified numbers",
    21610: "the person has replied STOP",
}


@dataclass(frozen=True, kw_only=True)
class TwilioChannel(TemplatedChannel, HttpChannel):
    kind: Annotated[str, Choice(["twilio"])]
    mode: Annotated[
        str, Choice(["sms", "call"], metadata=doc("Send a text message, or call and speak."))
    ] = "sms"
    account_sid: Annotated[
        str,
        fields.String(
            validate=FullMatch(r"AC[0-9a-fA-F]{32}", "Give AC and 32 more letters and digits."),
            metadata=doc("The Twilio account."),
        ),
    ]
    token_ref: Annotated[
        str, SecretRef("The secret that holds the account's auth token.", prompt="Auth token")
    ]
    sender: Annotated[
        str,
        fields.String(
            data_key="from",
            validate=FullMatch(_PHONE_NUMBER, f"Give {_NUMBER_FORM}."),
            error_messages={"invalid": "Put the number in quotes, so that its + is kept."},
            metadata=doc("One of the account's phone numbers, such as +15550100."),
        ),
    ]
    callbacks: Annotated[
        bool,
        fields.Boolean(
            metadata=doc(
                "Twilio reports failures and key presses. Turn off if it cannot reach Tocsin."
            )
        ),
    ] = True
    callback_url: Annotated[
        str | None, url_field("Where Twilio reaches Tocsin, if not at its public URL.")
    ] = None
    url: Annotated[str, url_field("Twilio's API.")] = "https://api.twilio.com"
    min_severity: MinSeverity = None

    has_plain_form = False
    message_id_path = ("sid",)
    address_form = AddressForm(_PHONE_NUMBER, _NUMBER_FORM)

    @property
    def has_own_address(self) -> bool:
        return False

    @property
    def rings(self) -> bool:
        return self.mode == "call"

    @property
    def limit_per_person(self) -> PersonalLimit:
        return CALLS if self.rings else TEXTS

    def callback_base(self, public_url: str) -> str | None:
        """Tocsin's address for Twilio. None if Twilio cannot reach it."""
        if not self.callbacks:
            return None
        if self.callback_url:
            return self.callback_url.rstrip("/")
        return public_url if may_be_on_internet(public_url) else None

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        first, notice = messages[0], self.notice(messages, context)
        form: dict[str, object] = {"To": first.address, "From": self.sender}
        key_url = None
        if base := self.callback_base(context.settings.public_url):
            about = f"pages/{first.page_id}" if first.page_id else f"messages/{first.id}"
            start, query = f"{base}{CALLBACK_PATH}/{about}", f"?channel={self.name}"
            form["StatusCallback"] = f"{start}/status{query}"
            key_url = f"{start}/key{query}" if first.page_id else None
        if self.rings:
            form["Twiml"] = speech(_spoken(notice), times=2, key_url=key_url)
            form["Timeout"] = RINGS_FOR.seconds
        else:
            form["Body"] = _sms(notice, self.personal_link(first, context))
            form["ValidityPeriod"] = SMS_WAITS_FOR.seconds
        login = f"{self.account_sid}:{context.token(self.token_ref)}"
        headers = {
            "Authorization": f"Basic {b64encode(login.encode()).decode()}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        resource = "Calls" if self.rings else "Messages"
        path = f"/2010-04-01/Accounts/{self.account_sid}/{resource}.json"
        return Request(url.rstrip("/") + path, headers, urlencode(form).encode())

    def refusal(self, response: Response) -> Failure:
        failure, code = super().refusal(response), value_in(response, "code")
        # Twilio's own message may quote the person's number.
        return replace(failure, reason=with_error_code(failure.reason, str(code)))


class TwilioChannelSchema(ChannelSchema):
    model = TwilioChannel

    @validates("min_severity", "approvals")
    def _serves_only_people(self, value: object, **_: Any) -> None:
        if value:
            raise ValidationError(
                "A Twilio channel has no number of its own to send to."
                " Leave this out, and add the channel to a person's contacts."
            )


def with_error_code(reason: str, code: str) -> str:
    if not re.fullmatch(r"[0-9]{1,6}", code):
        return reason
    meaning = _ERRORS.get(int(code))
    return f"{reason}, Twilio error {code}" + (f": {meaning}" if meaning else "")


def may_be_on_internet(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_global
    except ValueError:
        # Twilio refuses a whole request whose callback has an underscore in its host.
        return "." in host and "_" not in host and not host.endswith(_PRIVATE_DOMAINS)


def _first_lines(notice: Notice) -> list[str]:
    """What is wrong, why this person is told, and the summary."""
    return [notice.title, *notice.text.splitlines()[:_LINES_OF_TEXT]]


def _sms(notice: Notice, link: str | None) -> str:
    ending = f"\nAcknowledge: {link}" if link else ""
    # The ellipsis at a cut becomes three dots.
    room = max(LONGEST_SMS - len(ending), _SHORTEST_SMS_TEXT) - 2
    text = "\n".join(_first_lines(notice)).translate(_OWN_PUNCTUATION)
    return truncated(text, room).translate(_OWN_PUNCTUATION) + ending


def _spoken(notice: Notice) -> str:
    lines = [_WEB_ADDRESS.sub("a link", line).rstrip(". ") for line in _first_lines(notice)]
    words = ". ".join(["This is Tocsin", *filter(None, lines)]).replace(" ·", ",")
    return f"{short(words, LONGEST_SPEECH)}."
