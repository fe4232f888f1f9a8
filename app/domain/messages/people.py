"""What is special about messages to one person: limits, and contacts that do not reach them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from app.base.durations import format_duration


@dataclass(frozen=True)
class PersonalLimit:
    """It counts a person's messages on all channels that have this limit."""

    # In the plural.
    noun: str
    most: int
    per: timedelta

    def __str__(self) -> str:
        return f"{self.most} {self.noun} in {format_duration(self.per)}"


CALLS = PersonalLimit("calls", 5, timedelta(minutes=15))
TEXTS = PersonalLimit("text messages", 10, timedelta(minutes=15))


class Unreached(NamedTuple):
    """A page that has not reached its person through this contact, so the next one is due."""

    delivery_id: int
    alert_id: int
    # The event that queued the page.
    event_id: int
    person: str
    channel: str
    address: str
    reason: str
