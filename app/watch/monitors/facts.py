"""What monitors read."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from app.base.durations import format_duration
from app.domain.config.snapshot import Config
from app.store.runtime import UnitOfWork


@dataclass(frozen=True)
class DatabaseFacts:
    """Tocsin's own records."""

    work: UnitOfWork
    config: Config
    now: datetime

    def seconds_since(self, moment: datetime) -> float:
        return round((self.now - moment).total_seconds(), 1)


def in_words(seconds: float) -> str:
    return format_duration(timedelta(seconds=round(seconds)))
