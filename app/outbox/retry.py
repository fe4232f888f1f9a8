"""When a failed message is tried again, and when it is given up."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from app.outbox.model import Failure

MOST_JITTER = 0.2

# If Tocsin was down when a window closed, the message still gets a last attempt for this long.
LAST_ATTEMPT_WITHIN = timedelta(days=7)

# A mistaken header must not mute a channel for days.
LONGEST_RETRY_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class RetryPolicy:
    first: timedelta = timedelta(seconds=2)
    max: timedelta = timedelta(minutes=5)
    window: timedelta = timedelta(hours=24)

    def backoff(self, failures: int, luck: float) -> timedelta:
        """The wait after that many failures in a row. `luck` is random, from 0 to 1."""
        doubled = self.first.total_seconds() * 2.0 ** min(failures - 1, 64)
        return timedelta(seconds=min(doubled, self.max.total_seconds()) * (1 + MOST_JITTER * luck))

    def next_attempt(
        self, attempts: int, queued_at: datetime, failure: Failure, now: datetime, luck: float
    ) -> datetime | None:
        """When to try again after a failed attempt, or None if that was the last."""
        closes_at = queued_at + self.window
        if now >= closes_at or failure.is_permanent:
            return None
        return max(min(now + self.backoff(attempts, luck), closes_at), now + asked_wait(failure))


def asked_wait(failure: Failure) -> timedelta:
    return min(failure.retry_after or timedelta(), LONGEST_RETRY_AFTER)
