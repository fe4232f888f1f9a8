"""When a failed message is tried again, and when it is abandoned."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from marshmallow import ValidationError, validates_schema

from app.base.fields import Duration, ModelSchema
from app.domain.messages.model import DeliveryKind, Failure, Message, Urgency

MOST_JITTER = 0.2

# Short enough that a firing alert is sent within a minute of the receiver's recovery,
# even with jitter, the wait for a probe and one attempt that hangs.
LONGEST_WAIT_WHILE_FIRING = timedelta(seconds=30)

# If Tocsin was down when a window closed, the message still gets a last attempt for this long.
LAST_ATTEMPT_WITHIN = timedelta(days=7)

# A mistaken header must not mute a channel for days.
LONGEST_RETRY_AFTER = timedelta(hours=1)
# Long enough for a service's rate limit. A firing critical does not wait for more than that.
LONGEST_RETRY_AFTER_FOR_CRITICAL = timedelta(minutes=1)

# Without these an incident stays open or a job waits, so they are retried after a permanent
# error too, such as a revoked token.
_RETRIED_AFTER_PERMANENT_ERROR = (DeliveryKind.RESOLVED, DeliveryKind.APPROVAL)


@dataclass(frozen=True)
class RetryPolicy:
    first: Annotated[timedelta, Duration("The wait after the first failure.", "10ms", "1d")] = (
        timedelta(seconds=2)
    )
    max: Annotated[timedelta, Duration("The wait doubles up to this.", "10ms", "1d")] = timedelta(
        minutes=5
    )
    window: Annotated[
        timedelta,
        Duration(
            "A message is abandoned after this long, unless its alert still fires.", "100ms", "30d"
        ),
    ] = timedelta(hours=24)

    def backoff(
        self, failures: int, jitter: float, at_most: timedelta = timedelta.max
    ) -> timedelta:
        """The wait after that many failures in a row. `jitter` is random, from 0 to 1."""
        doubled = self.first.total_seconds() * 2.0 ** min(failures - 1, 64)
        longest = min(self.max, at_most).total_seconds()
        return timedelta(seconds=min(doubled, longest) * (1 + MOST_JITTER * jitter))

    def is_exhausted(self, message: Message, failure: Failure, now: datetime) -> bool:
        """Whether that was the last of the message's ordinary attempts."""
        if message.kind is DeliveryKind.TEST and message.person is not None:
            # A retry could ring hours later.
            return True
        is_kept = message.kind in _RETRIED_AFTER_PERMANENT_ERROR and not failure.is_about_message
        is_refused = failure.is_permanent and not is_kept
        return is_refused or message.is_overdue or now >= message.queued_at + self.window

    def next_attempt(
        self, message: Message, failure: Failure, now: datetime, jitter: float
    ) -> datetime:
        attempts = message.attempts + 1
        if message.must_arrive:
            planned = now + self.backoff(attempts, jitter, LONGEST_WAIT_WHILE_FIRING)
        else:
            planned = min(now + self.backoff(attempts, jitter), message.queued_at + self.window)
        asked = asked_wait(failure)
        if is_firing_critical(message):
            asked = min(asked, LONGEST_RETRY_AFTER_FOR_CRITICAL)
        return max(planned, now + asked)


class RetrySchema(ModelSchema):
    model = RetryPolicy

    @validates_schema
    def _in_order(self, retry: dict[str, Any], **_: Any) -> None:
        if retry["max"] < retry["first"]:
            raise ValidationError("Must be at least as long as first.", "max")


def is_firing_critical(message: Message) -> bool:
    return message.must_arrive and message.urgency == Urgency.TOP


def has_critical_waited(last_error_at: datetime | None, now: datetime) -> bool:
    """Whether a critical may be tried, although the receiver asked for a longer wait."""
    return last_error_at is None or now >= last_error_at + LONGEST_RETRY_AFTER_FOR_CRITICAL


def asked_wait(failure: Failure) -> timedelta:
    return min(failure.retry_after or timedelta(), LONGEST_RETRY_AFTER)
