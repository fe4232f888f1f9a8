"""When Tocsin could receive posts. What it has not heard at other times proves nothing."""

from datetime import datetime, timedelta
from typing import NamedTuple

BEAT = timedelta(seconds=2)
LONGEST_GAP = 3 * BEAT
# Prometheus and Alertmanager try again about once a minute.
TIME_TO_CATCH_UP = timedelta(minutes=3)


class Listening(NamedTuple):
    """The latest unbroken period. The API moves `until` on at each beat."""

    since: datetime
    until: datetime

    def is_on(self, now: datetime) -> bool:
        return now <= self.until + LONGEST_GAP

    def broke_after(self, moment: datetime) -> bool:
        # A post can arrive just before the first beat.
        return moment < self.since - BEAT

    def deadline_for_resolve(self, began_at: datetime, allowed: timedelta) -> datetime:
        """It is later if the resolve may have been sent while Tocsin was down."""
        if self.broke_after(began_at):
            return max(began_at + allowed, self.since + TIME_TO_CATCH_UP)
        return began_at + allowed

    def has_passed(self, deadline: datetime, now: datetime) -> bool:
        return deadline <= now and self.is_on(now)
