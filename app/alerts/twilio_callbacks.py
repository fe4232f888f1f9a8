"""What Twilio reports back: a key pressed in a call, and how a call or an SMS ended."""

from collections.abc import Mapping
from dataclasses import dataclass

import structlog
from sqlalchemy import ColumnElement, select

from app.alerts.page_answers import Standing, acknowledge_page, read_page
from app.base.errors import Forbidden, NotFound, Unavailable
from app.domain.channels.kinds.twilio import TwilioChannel, with_error_code
from app.domain.channels.twiml import ACKNOWLEDGE_KEY, speech
from app.domain.messages.model import DeliveryState
from app.store.outbox import TO_A_PERSON, finish, note_contact_failed, note_unreached, rows_of_page
from app.store.runtime import Runtime, UnitOfWork, WorkerTask, transactional
from app.store.tables.outbox import deliveries, pages

log = structlog.get_logger()

_NOT_SIGNED = "This is not signed by the Twilio account of that channel."
_CALL_FAILURES = {
    "no-answer": "the call was not answered",
    "busy": "the line was busy",
    "failed": "the call failed",
    "canceled": "the call was cancelled",
}
_SMS_FAILURES = {
    "undelivered": "the SMS was not delivered",
    "failed": "the SMS could not be sent",
    "canceled": "the SMS was cancelled",
}
_TOO_LATE = "This call can no longer acknowledge anything. Goodbye."
_NO_KEY = "the call was answered, perhaps by voicemail, but not acknowledged"


@dataclass(frozen=True)
class Callback:
    channel: str
    # With its query, and without the host, which a proxy may have changed.
    path: str
    form: Mapping[str, str]
    signature: str


def take_key(runtime: Runtime, page_id: int, callback: Callback) -> str:
    """Returns what the call says next."""
    url = _verified_url(runtime, callback)
    if not runtime.run(lambda work: _is_page_of(work, page_id, callback)):
        return speech(_TOO_LATE)
    if callback.form.get("Digits") != ACKNOWLEDGE_KEY:
        return speech("That key does nothing.", key_url=url)
    try:
        count = acknowledge_page(runtime, page_id, "by a key press in a call")
        page = read_page(runtime, page_id)
    except NotFound:
        return speech(_TOO_LATE)
    if count:
        return speech("Acknowledged. Goodbye.")
    if page.having(Standing.WAITING, Standing.SILENCED):
        return speech("Nothing was acknowledged. Please use the console. Goodbye.")
    if taken := page.having(Standing.ACKNOWLEDGED):
        return speech(f"This is already acknowledged by {taken[0].acknowledged_by}. Goodbye.")
    return speech("This has already resolved. Goodbye.")


def note_status_of_page(runtime: Runtime, page_id: int, callback: Callback) -> None:
    _verified_url(runtime, callback)
    _note_status_of_page(runtime, page_id, callback)


def note_status_of_message(runtime: Runtime, delivery_id: int, callback: Callback) -> None:
    """For a message that is not a page, such as a test. It starts no other contact."""
    _verified_url(runtime, callback)
    _note_status_of_message(runtime, delivery_id, callback)


@transactional
def _note_status_of_message(work: UnitOfWork, delivery_id: int, callback: Callback) -> None:
    if reason := _failure_in(callback.form):
        its_row = deliveries.c.id == delivery_id, deliveries.c.channel == callback.channel
        finish(work, DeliveryState.ABANDONED, reason, TO_A_PERSON, *its_row)
        note_contact_failed(work, reason, *its_row)


@transactional
def _note_status_of_page(work: UnitOfWork, page_id: int, callback: Callback) -> None:
    reason = _failure_in(callback.form)
    if callback.form.get("CallStatus") == "completed":
        reason = _NO_KEY
    if reason and _is_page_of(work, page_id, callback, pages.c.acknowledged_at.is_(None)):
        note_unreached(work, page_id, reason)
        # Someone who sleeps through a call has a phone that works.
        if callback.form.get("CallStatus") not in ("no-answer", "busy", "completed"):
            note_contact_failed(work, reason, rows_of_page(work, page_id))
        work.wake(WorkerTask.DELIVERIES)


def _is_page_of(
    work: UnitOfWork, page_id: int, callback: Callback, *more: ColumnElement[bool]
) -> bool:
    """Whoever has one channel's auth token must not answer for another channel."""
    page = select(pages.c.id).where(pages.c.id == page_id, pages.c.channel == callback.channel)
    return work.execute(page.where(*more)).first() is not None


def _failure_in(form: Mapping[str, str]) -> str | None:
    of_call = _CALL_FAILURES.get(form.get("CallStatus", ""))
    reason = of_call or _SMS_FAILURES.get(form.get("MessageStatus", ""))
    return reason and with_error_code(reason, form.get("ErrorCode", ""))


def _verified_url(runtime: Runtime, callback: Callback) -> str:
    """The URL that Twilio was given, and has signed."""
    # Only an installation that uses Twilio loads it.
    from twilio.request_validator import RequestValidator  # type: ignore[import-untyped]

    channel = runtime.current_config().channels.get(callback.channel)
    if not isinstance(channel, TwilioChannel):
        raise Forbidden(_NOT_SIGNED)
    token = (runtime.secrets.get(channel.token_ref) or "").strip()
    if not token:
        log.error("a Twilio callback cannot be checked", missing_secret=channel.token_ref)
        raise Unavailable("The channel's auth token is not set on the API server.")
    url = (channel.callback_url or runtime.settings.public_url).rstrip("/") + callback.path
    if not RequestValidator(token).validate(url, callback.form, callback.signature):
        log.warning("a Twilio callback has a wrong signature", channel=channel.name)
        raise Forbidden(_NOT_SIGNED)
    return url
