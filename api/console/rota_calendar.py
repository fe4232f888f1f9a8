"""Lays a rota's shifts out as whole weeks of days, in the rota's own time zone."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from app.base.local_time import moment_of
from app.rotas.service import ShiftView

SPAN = timedelta(weeks=4)
MOST_IN_A_DAY = 8


class Day(NamedTuple):
    date: date
    starts_at: datetime
    # Those that touch the day. The first may have begun before it.
    shifts: list[ShiftView]
    more: int


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def midnight_of(day: date, zone: ZoneInfo) -> datetime:
    return moment_of(datetime.combine(day, time()), zone)


def days_from(first: date, zone: ZoneInfo, shifts: Sequence[ShiftView]) -> list[Day]:
    days = []
    for number in range(SPAN.days):
        day = first + timedelta(days=number)
        start, end = midnight_of(day, zone), midnight_of(day + timedelta(days=1), zone)
        within = [one for one in shifts if max(start, one["starts_at"]) < min(end, one["ends_at"])]
        days.append(Day(day, start, within[:MOST_IN_A_DAY], len(within[MOST_IN_A_DAY:])))
    return days
