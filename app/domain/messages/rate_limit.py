"""A service's rate limit, and how much of it a channel has used."""

from dataclasses import dataclass
from datetime import datetime, timedelta

SUMMARY_GATHERS_FOR = timedelta(seconds=5)

# If a slot is taken this late, the channel was idle.
_IDLE_AFTER = timedelta(seconds=2)


@dataclass
class RateLimitState:
    """A row of `channel_paces`."""

    channel: str
    # When the messages sent so far stop counting against the limit.
    spent_until: datetime
    busy_since: datetime | None = None
    measured_at: datetime | None = None
    summary_key: str | None = None
    summary_at: datetime | None = None


@dataclass(frozen=True)
class RateLimit:
    every: timedelta
    burst: int = 1

    def allowance(self, spent_until: datetime, now: datetime) -> int:
        """How many messages may leave now."""
        return max(min(self.burst + (now - spent_until) // self.every, self.burst), 0)

    def slot(self, position: int, spent_until: datetime) -> datetime:
        """When the message at that position may leave. The next one is at 1."""
        return spent_until + (position - self.burst) * self.every

    def spend(self, messages: int, state: RateLimitState, now: datetime) -> None:
        if state.busy_since is None or now - state.spent_until > _IDLE_AFTER:
            state.busy_since = now
        state.spent_until = max(state.spent_until, now) + messages * self.every
