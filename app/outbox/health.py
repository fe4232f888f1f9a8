"""Whether a receiver is down, and when it may be probed.

Retries and first tries are held by separate counts. A message that the receiver chokes on fails
again and again, and only ever lengthens the hold on retries: new alerts still go at once.
"""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from app.outbox.model import Attempt, Failure
from app.outbox.retry import RetryPolicy, asked_wait


class Health(msgspec.Struct, frozen=True):
    channel: str
    # In a row, counting a burst that fails together once.
    failures: int = 0
    first_try_failures: int = 0
    retries_held_until: datetime | None = None
    first_tries_held_until: datetime | None = None
    probing_until: datetime | None = None
    last_error: str | None = None
    last_error_at: datetime | None = None
    last_delivered_at: datetime | None = None

    @property
    def is_down(self) -> bool:
        return self.failures > 0

    @property
    def had_outage(self) -> bool:
        """More went wrong than one retry of one message."""
        return self.first_try_failures > 0 or self.failures > 1

    def may_probe(self, now: datetime, *, with_retry: bool) -> bool:
        held_until = self.retries_held_until if with_retry else self.first_tries_held_until
        return all(until is None or until <= now for until in (held_until, self.probing_until))


def after(
    health: Health, attempts: Sequence[Attempt], policy: RetryPolicy, now: datetime, luck: float
) -> Health:
    """The channel's health once these attempts have ended."""
    failed = [(attempt.lease, attempt.failure) for attempt in attempts if attempt.failure]
    if any(attempt.lease.is_probe for attempt in attempts):
        health = replace(health, probing_until=None)
    if len(failed) < len(attempts):
        health = Health(health.channel, last_delivered_at=now)
    else:
        # Sends that were already under way when the channel went down are not further steps.
        steps = [
            lease
            for lease, failure in failed
            if not failure.is_about_message and (lease.is_probe or not health.is_down)
        ]
        if steps:
            first_tries = sum(lease.first.attempts == 0 for lease in steps)
            health = _one_step_down(health, first_tries, policy, now, luck)
    for _, failure in failed:
        health = _noting(health, failure, now)
    return health


def _one_step_down(
    health: Health, first_tries: int, policy: RetryPolicy, now: datetime, luck: float
) -> Health:
    failures = health.failures + 1
    health = replace(
        health, failures=failures, retries_held_until=now + policy.backoff(failures, luck)
    )
    if not first_tries:
        return health
    count = health.first_try_failures + 1
    # One message failing may be that message's fault. Two different ones are the receiver's.
    is_receiver_at_fault = count > 1 or first_tries > 1
    held_until = now + policy.backoff(count, luck) if is_receiver_at_fault else None
    return replace(health, first_try_failures=count, first_tries_held_until=held_until)


def _noting(health: Health, failure: Failure, now: datetime) -> Health:
    health = replace(health, last_error=failure.reason, last_error_at=now)
    if failure.retry_after is None or failure.is_about_message:
        return health
    until = now + asked_wait(failure)
    return replace(
        health,
        failures=max(health.failures, 1),
        retries_held_until=max(until, health.retries_held_until or now),
        first_tries_held_until=max(until, health.first_tries_held_until or now),
    )
