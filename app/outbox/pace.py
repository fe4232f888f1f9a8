"""A service's rate limit. One time holds all its state: when the messages so far are paid for."""

from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass(frozen=True)
class Pace:
    every: timedelta
    burst: int = 1

    def allowance(self, spent_until: datetime, now: datetime) -> int:
        """How many messages may leave now."""
        return max(min(self.burst + (now - spent_until) // self.every, self.burst), 0)

    def after(self, messages: int, spent_until: datetime, now: datetime) -> datetime:
        return max(spent_until, now) + messages * self.every
