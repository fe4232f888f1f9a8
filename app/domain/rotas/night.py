"""What counts as a page at night, in reports and backtests."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from app.domain.rotas.person import Person

_STARTS_AT_HOUR, _ENDS_AT_HOUR = 22, 7
NIGHT_IN_WORDS = f"from {_STARTS_AT_HOUR:02}:00 until {_ENDS_AT_HOUR:02}:00"


def is_night_for(person: Person | None, moment: datetime) -> bool:
    """A person who has been deleted is taken to live in UTC."""
    hour = moment.astimezone(ZoneInfo(person.timezone) if person else UTC).hour
    return hour >= _STARTS_AT_HOUR or hour < _ENDS_AT_HOUR
