"""Local times, which a change of the clocks can skip or repeat."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo


def moment_of(wall_time: datetime, zone: ZoneInfo) -> datetime:
    """The first moment with that local time, or the next one if daylight saving skips it."""
    while True:
        moment = wall_time.replace(tzinfo=zone).astimezone(UTC)
        if moment.astimezone(zone).replace(tzinfo=None) == wall_time:
            return moment
        wall_time = wall_time.replace(second=0) + timedelta(minutes=1)


def wall_time_of(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)
