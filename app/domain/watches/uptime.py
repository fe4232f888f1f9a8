"""How long a target was up and how fast it answered, added up by the hour and by the day."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from app.domain.watches.check import DOWN, UP

# In seconds.
HOUR = 3600
DAY = 24 * HOUR

HOURS_KEPT = 24
DAYS_KEPT = 30


class Tally(NamedTuple):
    """One hour or day. It is stored as a JSON list, so add a field only at the end."""

    # In seconds since 1970.
    start: int
    up_seconds: float = 0
    down_seconds: float = 0
    responses: int = 0
    total_ms: float = 0
    slowest_ms: float = 0


def start_of(length: int, moment: float) -> int:
    return int(moment // length * length)


def total_of(tallies: Iterable[Tally], start: int) -> Tally:
    total = Tally(start)
    for one in tallies:
        total = Tally(
            start,
            round(total.up_seconds + one.up_seconds, 3),
            round(total.down_seconds + one.down_seconds, 3),
            total.responses + one.responses,
            round(total.total_ms + one.total_ms, 1),
            max(total.slowest_ms, one.slowest_ms),
        )
    return total


def added_to(totals: Iterable[Tally], more: Iterable[Tally], length: int) -> list[Tally]:
    """Add each tally to the total of its hour or day. The oldest comes first."""
    by_start = {total.start: total for total in totals}
    for one in more:
        start = start_of(length, one.start)
        by_start[start] = total_of((by_start.get(start, Tally(start)), one), start)
    return sorted(by_start.values())


def response_tally(now: float, milliseconds: float) -> Tally:
    return Tally(start_of(HOUR, now), responses=1, total_ms=milliseconds, slowest_ms=milliseconds)


def result_tallies(result: str, start: float, end: float) -> Iterator[Tally]:
    """The time for which a result stood, split into hours. An unknown result counts for none."""
    while result in (UP, DOWN) and start < end:
        hour = start_of(HOUR, start)
        seconds = min(end, hour + HOUR) - start
        yield Tally(hour, seconds, 0) if result == UP else Tally(hour, 0, seconds)
        start = hour + HOUR


def percent_up(tally: Tally) -> float | None:
    """Rounded down, so that a target which was ever down does not show 100."""
    up, down = round(tally.up_seconds * 1000), round(tally.down_seconds * 1000)
    return up * 10_000 // (up + down) / 100 if up + down else None
