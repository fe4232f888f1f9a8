"""Whether a receiver is failing, and when it may be probed.

Retries and first tries are held back separately. Messages that the receiver rejects fail again
and again, and only ever hold back other retries: new alerts still go at once.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from app.domain.messages.model import Attempt, Failure
from app.domain.messages.retry import RetryPolicy, asked_wait, has_critical_waited

# With its jitter, a new alert is tried within 10 seconds however long others have failed. A retry
# also waits for its own backoff.
LONGEST_WAIT_FOR_PROBE = timedelta(seconds=7)


class Health(msgspec.Struct, frozen=True):
    channel: str
    # Consecutive failures. Sends that fail at the same time count as one.
    failures: int = 0
    first_try_failures: int = 0
    retries_held_until: datetime | None = None
    first_tries_held_until: datetime | None = None
    # Set when the receiver answers with Retry-After.
    paused_until: datetime | None = None
    # Its last failure came from a receiver that is up, so other messages may still succeed.
    is_answering: bool = False
    last_error: str | None = None
    last_error_at: datetime | None = None
    last_delivered_at: datetime | None = None

    @property
    def is_down(self) -> bool:
        """The receiver itself is failing, not just rejecting some messages."""
        return self.first_try_failures > 0 or (self.failures > 0 and not self.is_answering)

    def is_paused(self, now: datetime) -> bool:
        return self.paused_until is not None and now < self.paused_until

    def may_probe_with_critical(self, now: datetime) -> bool:
        """While it is paused."""
        holds = (self.retries_held_until, self.first_tries_held_until)
        is_held = any(until is not None and now < until for until in holds)
        return has_critical_waited(self.last_error_at, now) and not is_held

    def may_probe(self, now: datetime, *, with_first_try: bool) -> bool:
        if with_first_try:
            failures, held_until = self.first_try_failures, self.first_tries_held_until
        else:
            failures, held_until = self.failures, self.retries_held_until
        return failures > 0 and (held_until is None or held_until <= now)


def while_probing(health: Health, now: datetime, *, with_first_try: bool) -> Health:
    """Keeps other workers from probing too. A probe that hangs delays the next one only so long."""
    until = now + LONGEST_WAIT_FOR_PROBE
    if with_first_try:
        health = replace(health, first_tries_held_until=until)
    if not with_first_try or not health.is_answering:
        health = replace(health, retries_held_until=until)
    return health


def after(
    health: Health, attempts: Sequence[Attempt], policy: RetryPolicy, now: datetime, jitter: float
) -> Health:
    """The channel's health once these attempts have ended."""
    failed = [(attempt.lease, failure) for attempt in attempts if (failure := attempt.failure)]
    if len(failed) < len(attempts):
        health = Health(health.channel, last_delivered_at=now)
    else:
        # Sends that were already in flight when the channel began to fail do not count again.
        first_tries = sum(
            lease.is_first_try and (lease.is_probe or not health.first_try_failures)
            for lease, failure in failed
            if not failure.is_about_message
        )
        retries = sum(
            not attempt.lease.is_first_try and (attempt.lease.is_probe or not health.failures)
            for attempt in attempts
            if not attempt.should_retry_as_plain
        )
        is_answering = all(failure.is_receiver_up for _, failure in failed)
        if retries or (first_tries and not (is_answering and health.failures)):
            health = _holding_retries(health, policy, now, jitter)
        elif any(attempt.should_retry_as_plain for attempt in attempts):
            health = replace(health, retries_held_until=None)
        if first_tries:
            health = _holding_first_tries(health, first_tries, policy, now, jitter)
        elif all(failure.is_about_message for _, failure in failed):
            health = replace(health, first_try_failures=0, first_tries_held_until=None)
        health = replace(health, is_answering=is_answering)
    for _, failure in failed:
        health = _with_last_error(health, failure, now)
    return health


def _holding_retries(health: Health, policy: RetryPolicy, now: datetime, jitter: float) -> Health:
    failures = health.failures + 1
    wait = policy.backoff(failures, jitter, LONGEST_WAIT_FOR_PROBE)
    return replace(health, failures=failures, retries_held_until=now + wait)


def _holding_first_tries(
    health: Health, failed: int, policy: RetryPolicy, now: datetime, jitter: float
) -> Health:
    count = health.first_try_failures + 1
    # One message failing may be that message's fault. Two different ones are the receiver's.
    is_receiver_at_fault = count > 1 or failed > 1
    wait = policy.backoff(count, jitter, LONGEST_WAIT_FOR_PROBE)
    held_until = now + wait if is_receiver_at_fault else None
    return replace(health, first_try_failures=count, first_tries_held_until=held_until)


def _with_last_error(health: Health, failure: Failure, now: datetime) -> Health:
    health = replace(health, last_error=failure.reason, last_error_at=now)
    if failure.retry_after is None or failure.is_about_message:
        return health
    return replace(health, paused_until=max(now + asked_wait(failure), health.paused_until or now))
