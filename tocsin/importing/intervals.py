"""Time intervals as maintenance windows.

Alertmanager mutes one route. A window silences the whole alert, so one is turned on only where no
other route could have delivered what it covers.
"""

import calendar
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby

from app.domain.policies import silence as model
from tocsin.importing.blocks import Block, reading
from tocsin.importing.matchers import Matcher, exclude_each_other
from tocsin.importing.result import Imported, Note, Spec
from tocsin.importing.routes import TIMED, Route

MINUTES_IN_A_DAY = 24 * 60

_WEEKDAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]
_MONTHS = [name.lower() for name in calendar.month_name]


class _Inexpressible(Exception):
    pass


def add_windows(imported: Imported, root: Route, intervals: Mapping[str, list[Block]]) -> None:
    for route in root.walk():
        for key in TIMED:
            if not (names := route.block.words(key)):
                continue
            place = route.block.place_of(key)
            with reading(place):
                if unknown := [name for name in names if name not in intervals]:
                    raise ValueError(f"There is no time interval named {unknown[0]}")
                periods = [period for name in names for period in intervals[name]]
                try:
                    timings = list(_during(periods) if key == TIMED[0] else _outside(periods))
                except _Inexpressible as problem:
                    _note_unmuted(imported, route, place, f"Not carried over: {problem}.")
                    continue
            stem = names[0] if key == TIMED[0] else f"outside {names[0]}"
            scope = _scope(imported, root, route, place)
            for timing in timings:
                imported.add("windows", stem, {**timing, **scope})


def _scope(imported: Imported, root: Route, route: Route, place: str) -> Spec:
    matchers = list(route.required)
    for competitor in route.competing_routes():
        if len(competitor.matchers) == 1 and not exclude_each_other(competitor.matchers, matchers):
            matchers.append(competitor.matchers[0].opposite)
    if not matchers:
        _note_unmuted(imported, route, place, "Its window is off: it would silence every alert.")
        return {"global": True, "confirm": True, "enabled": False}
    scope: Spec = {"matchers": [matcher.for_silence() for matcher in matchers]}
    if model.needs_confirming(model.Matcher(**matcher) for matcher in scope["matchers"]):
        scope["confirm"] = True
    if not _is_only_route_for(matchers, route, root):
        _note_unmuted(imported, route, place, "Its window is off: it would silence other routes.")
        scope["enabled"] = False
    return scope


def _is_only_route_for(matchers: list[Matcher], route: Route, root: Route) -> bool:
    """Its parents never deliver its alerts. If it is final, later routes do not either."""
    in_order = list(root.walk())
    others = in_order[: in_order.index(route)] if route.is_final else in_order
    return all(
        other in route.lineage or exclude_each_other(other.required, matchers) for other in others
    )


def _note_unmuted(imported: Imported, route: Route, place: str, why: str) -> None:
    imported.notes.append(Note(place, "It is notified at all hours.", why, route.receiver))


def _during(periods: list[Block]) -> Iterator[Spec]:
    for period in periods:
        if period.get("years"):
            raise _Inexpressible("a window cannot be limited to years")
        if period.get("weekdays") and period.get("days_of_month"):
            raise _Inexpressible("a window cannot have both weekdays and days of the month")
        days = ",".join(map(_day_of_month, period.get("days_of_month") or ())) or "*"
        months = _listed(_numbers(period.get("months"), _MONTHS))
        weekdays = _listed(_numbers(period.get("weekdays"), _WEEKDAYS))
        for start, end in _times(period):
            yield _timing(start, end, f"{days} {months} {weekdays}", period.get("location"))


def _outside(periods: list[Block]) -> Iterator[Spec]:
    zones = {period.get("location") for period in periods}
    is_weekly = all(period.keys() <= {"times", "weekdays", "location"} for period in periods)
    if not is_weekly or len(zones) != 1:
        raise _Inexpressible("an active interval may use only weekdays and times in one zone")
    weekdays_of_gap = defaultdict(list)
    for weekday in range(7):
        active = {
            minute
            for period in periods
            if weekday in (_numbers(period.get("weekdays"), _WEEKDAYS) or range(7))
            for start, end in _times(period)
            for minute in range(start, end)
        }
        for is_active, run in groupby(range(MINUTES_IN_A_DAY), key=active.__contains__):
            if not is_active:
                minutes = list(run)
                weekdays_of_gap[minutes[0], minutes[-1] + 1].append(weekday)
    for (start, end), weekdays in weekdays_of_gap.items():
        yield _timing(start, end, f"* * {_listed(weekdays)}", next(iter(zones)))


def _timing(start: int, end: int, days: str, zone: str | None) -> Spec:
    if zone == "Local":
        raise _Inexpressible("Local is not a time zone that every worker shares")
    return {
        "cron": f"{start % 60} {start // 60} {days}",
        "until": f"{end // 60 % 24:02}:{end % 60:02}",
        "timezone": zone or "UTC",
    }


def _times(period: Block) -> list[tuple[int, int]]:
    ranges = [
        (_minute(one["start_time"]), _minute(one["end_time"])) for one in period.get("times") or ()
    ]
    if any(start >= end for start, end in ranges):
        raise ValueError("A start_time must be before its end_time")
    return ranges or [(0, MINUTES_IN_A_DAY)]


def _minute(text: str) -> int:
    hours, _, minutes = text.partition(":")
    return 60 * int(hours) + int(minutes)


def _numbers(ranges: list[str] | None, names: list[str]) -> list[int]:
    """Such as `monday:friday`, `march` or `1:3`."""
    numbers: list[int] = []
    for text in ranges or ():
        words = [word.strip().lower() for word in text.split(":")]
        ends = [names.index(word) if word in names else int(word) for word in words]
        if ends[0] > ends[-1]:
            raise ValueError(f"{text} ends before it begins")
        numbers += range(ends[0], min(ends[-1], len(names) - 1) + 1)
    return sorted(set(numbers))


def _day_of_month(text: str) -> str:
    first, _, last = text.partition(":")
    if text in ("-1", "-1:-1"):
        return "L"
    if int(first) < 0 or int(last or 0) < -1:
        raise _Inexpressible("a window supports no negative day of the month except -1")
    return f"{int(first)}-{31 if int(last) == -1 else int(last)}" if last else first


def _listed(numbers: list[int]) -> str:
    return ",".join(map(str, numbers)) or "*"
