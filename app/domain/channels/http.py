"""What every channel that posts over HTTP has in common."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar
from urllib.parse import urlsplit

import msgspec
from marshmallow import ValidationError

from app.base.egress.messages import Request, Response
from app.base.egress.policy import Destination, Refused, destination_of
from app.base.errors import Invalid
from app.base.fields import Text, doc
from app.base.secrets import Secrets
from app.domain.channels.context import RenderContext
from app.domain.channels.model import Channel
from app.domain.messages.model import Delivered, Failure, Message, Result
from app.domain.messages.retry import LONGEST_RETRY_AFTER

# The receiver is up, and will not take this particular body.
_BODY_REFUSED = {400, 413, 415, 422}
_CONFLICT = 409
# The receiver crashed, either on this body or on every request.
_SERVER_ERROR = 500
_TEMPORARY_STATUSES = {408, 429}
_MESSAGE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


@dataclass(frozen=True, kw_only=True)
class HttpChannel(Channel):
    # Each kind makes one or both of these configurable.
    url: str | None = None
    url_ref: str | None = None

    # Where the service's JSON answer has its own id for the message.
    message_id_path: ClassVar[tuple[str, ...]] = ()

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        raise NotImplementedError

    def is_permanent(self, status: int) -> bool:
        return status < 500 and status not in _TEMPORARY_STATUSES

    def refusal(self, response: Response) -> Failure:
        """What an answer other than 2xx means."""
        return Failure(
            f"HTTP {response.status}",
            retry_after=response.retry_after,
            is_about_message=response.status in (*_BODY_REFUSED, _CONFLICT),
            may_be_about_message=response.status == _SERVER_ERROR,
            is_body_refused=self.has_plain_form and response.status in _BODY_REFUSED,
            is_permanent=self.is_permanent(response.status),
        )

    def refusal_despite_status(self, response: Response) -> Failure | None:
        """Some services answer 200, and say in the body that they did not take the message."""
        return None

    def known_url(self, secrets: Secrets) -> str | None:
        """The URL, unless it is a secret that this process cannot read."""
        return (secrets.get(self.url_ref) or "").strip() if self.url_ref else self.url

    def destinations(self, secrets: Secrets) -> dict[str, Destination]:
        field, url = "url_ref" if self.url_ref else "url", self.known_url(secrets)
        try:
            return {field: destination_of(url)} if url else {}
        except Refused as refusal:
            raise Invalid(field, str(refusal)) from None

    def render(self, messages: Sequence[Message], context: RenderContext) -> Request:
        return self.request(self.url or context.token(str(self.url_ref)), messages, context)

    def read_answer(self, answer: Response) -> Result:
        if answer.failure is not None:
            return Failure(answer.failure, answer.detail)
        if not 200 <= answer.status < 300:
            return self.refusal(answer)
        return self.refusal_despite_status(answer) or Delivered(self._message_id_in(answer))

    def _message_id_in(self, response: Response) -> str | None:
        found = value_in(response, *self.message_id_path) if self.message_id_path else None
        return str(found) if found and _MESSAGE_ID.fullmatch(str(found)) else None


def url_field(description: str) -> Text:
    return Text(2048, validate=_check_plain_url, metadata=doc(description))


def _check_plain_url(url: str) -> None:
    try:
        destination_of(url)
    except Refused as refusal:
        raise ValidationError(str(refusal)) from None
    if "@" in urlsplit(url).netloc:
        raise ValidationError("A URL with credentials is a secret. Give it as url_ref.")


def json_request(url: str, body: object, token: str | None = None) -> Request:
    headers = {"Content-Type": "application/json"}
    if token is not None:
        headers["Authorization"] = f"Bearer {token}"
    return Request(url, headers, msgspec.json.encode(body))


def value_in(response: Response, *path: str) -> object:
    """What a JSON answer has at that path, if anything."""
    try:
        value = msgspec.json.decode(response.body)
        for name in path:
            value = value[name]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return value


def number_in(response: Response, *path: str) -> float | None:
    value = value_in(response, *path)
    return value if isinstance(value, int | float) else None


def wait_in(response: Response, *path: str) -> timedelta | None:
    """The wait that the answer's body asks for, or else its Retry-After header."""
    seconds = number_in(response, *path)
    if seconds is None or seconds <= 0:
        return response.retry_after
    return timedelta(seconds=min(seconds, LONGEST_RETRY_AFTER.total_seconds()))
