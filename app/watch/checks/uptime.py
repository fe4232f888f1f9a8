"""Keeps and reads the uptime and response times of each target.

The current hour is in the target's own row, which every probe writes anyway. An hour that is over
moves to `check_uptime`, where a target has one row of at most 24 hours and 30 days.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple, TypedDict

from sqlalchemy import delete, select

from app.domain.watches.check import Answer, Check
from app.domain.watches.check_state import TargetState
from app.domain.watches.uptime import (
    DAY,
    DAYS_KEPT,
    HOUR,
    HOURS_KEPT,
    Tally,
    added_to,
    percent_up,
    response_tally,
    result_tallies,
    start_of,
    total_of,
)
from app.store.db import upsert
from app.store.runtime import UnitOfWork
from app.store.tables.watch import check_uptime


class PeriodView(TypedDict):
    since: datetime
    uptime_percent: float | None
    up_seconds: float
    down_seconds: float
    unprobed_seconds: float
    mean_response_ms: float | None
    slowest_response_ms: float | None


class UptimeView(TypedDict):
    target: str
    last_24h: PeriodView
    last_7d: PeriodView
    last_30d: PeriodView
    hours: list[PeriodView]
    days: list[PeriodView]


class _Past(NamedTuple):
    hours: list[Tally]
    days: list[Tally]

    def extended(self, hours: list[Tally]) -> "_Past":
        return _Past(
            added_to(self.hours, hours, HOUR)[-HOURS_KEPT:],
            added_to(self.days, hours, DAY)[-DAYS_KEPT:],
        )


_NO_PAST = _Past([], [])


class UptimeWriter:
    """For one transaction. It reads and writes nothing unless an hour is over."""

    def __init__(self, work: UnitOfWork) -> None:
        self._work = work
        self._now = work.now().timestamp()
        self._finished: list[tuple[TargetState, list[Tally]]] = []

    def count(self, check: Check, state: TargetState, answer: Answer) -> TargetState:
        """The state with its tallies brought up to this answer, which it has not yet observed."""
        tallies = _unsaved_tallies(self._work, check, state, self._now)
        if answer.response_ms is not None:
            tallies.append(response_tally(self._now, answer.response_ms))
        hours, this_hour = added_to((), tallies, HOUR), start_of(HOUR, self._now)
        if over := [one for one in hours if one.start < this_hour]:
            self._finished.append((state, over))
        return replace(state, tallies=hours[len(over) :])

    def pause(self, check: Check, state: TargetState) -> None:
        """Keep the figures of a target whose check was turned off."""
        self._finished.append((state, _unsaved_tallies(self._work, check, state, self._now)))

    def save(self) -> None:
        if not self._finished:
            return
        pasts = _read_pasts(self._work, [state.key for state, _ in self._finished])
        rows = [
            {"key": state.key, "check": state.check, "target": state.target}
            | pasts.get(state.key, _NO_PAST).extended(hours)._asdict()
            for state, hours in self._finished
        ]
        upsert(self._work, check_uptime, rows)


def forget_uptime(work: UnitOfWork, check: str, kept_targets: Collection[str] = ()) -> None:
    is_removed = check_uptime.c.target.not_in(kept_targets)
    work.execute(delete(check_uptime).where(check_uptime.c.check == check, is_removed))


def read_uptime(
    work: UnitOfWork, check: Check, states: Mapping[str, TargetState]
) -> list[UptimeView]:
    """`states` has the targets to show, by their keys."""
    now, pasts = work.now().timestamp(), _read_pasts(work, list(states))
    views = []
    for key, state in states.items():
        past = pasts.get(key, _NO_PAST).extended(_unsaved_tallies(work, check, state, now))
        hours = _latest(past.hours, HOUR, HOURS_KEPT, now)
        days = _latest(past.days, DAY, DAYS_KEPT, now)
        views.append(
            UptimeView(
                target=state.target,
                last_24h=_view_of_total(hours, now),
                last_7d=_view_of_total(days[-7:], now),
                last_30d=_view_of_total(days, now),
                hours=[_view_of(one, min(now, one.start + HOUR)) for one in hours],
                days=[_view_of(one, min(now, one.start + DAY)) for one in days],
            )
        )
    return views


def _unsaved_tallies(work: UnitOfWork, check: Check, state: TargetState, now: float) -> list[Tally]:
    """Those of the target's row, and the time since its last result."""
    tallies = [Tally(*one) for one in state.tallies]
    if state.ring:
        last = state.ring[-1]
        probed_at = datetime.fromisoformat(last["at"]).timestamp()
        usual_gap = check.interval + work.runtime.settings.sweep_interval + check.timeout
        # After a longer gap, nobody knows how the target was for most of it.
        is_gap = now - probed_at > usual_gap.total_seconds()
        stood_until = probed_at + check.interval.total_seconds() if is_gap else now
        tallies += result_tallies(last["result"], probed_at, stood_until)
    return tallies


def _read_pasts(work: UnitOfWork, keys: list[str]) -> dict[str, _Past]:
    rows = work.execute(select(check_uptime).where(check_uptime.c.key.in_(keys)))
    return {
        row.key: _Past([Tally(*one) for one in row.hours], [Tally(*one) for one in row.days])
        for row in rows
    }


def _latest(tallies: list[Tally], length: int, count: int, now: float) -> list[Tally]:
    """Every one of the last hours or days, with an empty tally where nothing was probed."""
    by_start = {one.start: one for one in tallies}
    starts = (start_of(length, now) - back * length for back in reversed(range(count)))
    return [by_start.get(start, Tally(start)) for start in starts]


def _view_of_total(tallies: list[Tally], now: float) -> PeriodView:
    return _view_of(total_of(tallies, tallies[0].start), now)


def _view_of(tally: Tally, end: float) -> PeriodView:
    unprobed = end - tally.start - tally.up_seconds - tally.down_seconds
    return {
        "since": datetime.fromtimestamp(tally.start, UTC),
        "uptime_percent": percent_up(tally),
        "up_seconds": tally.up_seconds,
        "down_seconds": tally.down_seconds,
        "unprobed_seconds": max(0, round(unprobed)),
        "mean_response_ms": round(tally.total_ms / tally.responses, 1) if tally.responses else None,
        "slowest_response_ms": tally.slowest_ms if tally.responses else None,
    }
