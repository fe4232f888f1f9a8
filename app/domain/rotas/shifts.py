"""Who a rota has on call at a time, and its shifts and gaps in a period.

Layers change at local times. Each change happens when the clocks first show that time or a
later one, so it happens exactly once however the clocks are moved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from app.base.local_time import moment_of, wall_time_of
from app.domain.rotas.rota import NEVER, Override, Rota

# How far ahead `until` looks. It is longer than the longest shift or override.
LOOK_AHEAD = timedelta(days=400)

_START_OF_TIME = datetime(1970, 1, 1, tzinfo=UTC)
_END_OF_TIME = NEVER.replace(tzinfo=UTC)


class Duty(NamedTuple):
    """Who is on call, and whether a layer or an override says so. All are None in a gap."""

    person: str | None = None
    # Counted from 1.
    layer: int | None = None
    override: Override | None = None


class Shift(NamedTuple):
    starts_at: datetime
    ends_at: datetime
    duty: Duty


class EarlierVersion(NamedTuple):
    """A rota as it was before an edit."""

    rota: Rota
    # None if that is not known.
    saved_at: datetime | None
    replaced_at: datetime


@dataclass(frozen=True)
class Timetable:
    """A rota together with its overrides."""

    rota: Rota
    # Oldest first.
    overrides: Sequence[Override] = ()
    # Newest first. Only questions about the past need these.
    earlier: Sequence[EarlierVersion] = ()

    @cached_property
    def people(self) -> set[str]:
        former = (Timetable(version.rota).people for version in self.earlier)
        return self.people_after(_START_OF_TIME).union(*former)

    def people_after(self, moment: datetime) -> set[str]:
        """Those who are named by a layer or an override that has not ended."""
        local = wall_time_of(moment, self.rota.zone)
        layers = [layer for layer in self.rota.layers if local < (layer.ends or NEVER)]
        in_layers = {name for layer in layers for name in layer.people}
        return in_layers | {one.person for one in self.overrides if moment < one.ends_at}

    def duty_at(self, moment: datetime) -> Duty:
        return self._duty_and_end(moment)[0]

    def until(self, moment: datetime) -> datetime | None:
        """When someone else, or no one, takes over. None if that is not within LOOK_AHEAD."""
        person = self.duty_at(moment).person
        pieces = self._pieces(moment, moment + LOOK_AHEAD)
        return next((one.starts_at for one in pieces if one.duty.person != person), None)

    def shifts(self, start: datetime, end: datetime) -> Iterator[Shift]:
        """The whole period in order, gaps included. The first and last are cut to fit it."""
        current = None
        for piece in self._pieces(start, end):
            if current is None:
                current = piece
            elif piece.duty == current.duty:
                current = current._replace(ends_at=piece.ends_at)
            else:
                yield current
                current = piece
        if current is not None:
            yield current

    def shifts_of(self, person: str | None, start: datetime, end: datetime) -> Iterator[Shift]:
        # Everyone else gets one name, so that hand-overs among them cost nothing.
        layers = [
            replace(layer, people=[name if name == person else "" for name in layer.people])
            for layer in self.rota.layers
        ]
        simpler = replace(self, rota=replace(self.rota, layers=layers))
        return (shift for shift in simpler.shifts(start, end) if shift.duty.person == person)

    def gaps(self, start: datetime, end: datetime) -> Iterator[Shift]:
        return self.shifts_of(None, start, end)

    def reason_for(self, duty: Duty) -> str:
        name = self.rota.name
        if duty.override is not None:
            return f"on call for {name}, override by {duty.override.created_by}"
        if duty.layer is not None:
            return f"on call for {name}, layer {duty.layer}"
        return f"no one is on call for {name}"

    def _pieces(self, start: datetime, end: datetime) -> Iterator[Shift]:
        """Like `shifts`, but neighbours may have the same duty."""
        start, end = start.astimezone(UTC), end.astimezone(UTC)
        relevant = [one for one in self.overrides if one.starts_at < end and start < one.ends_at]
        timetable = replace(self, overrides=relevant)
        while start < end:
            duty, changes_at = timetable._duty_and_end(start)
            yield Shift(start, min(changes_at, end), duty)
            start = changes_at

    def _duty_and_end(self, moment: datetime) -> tuple[Duty, datetime]:
        changes_at = _END_OF_TIME
        for override in reversed(self.overrides):
            if moment < override.starts_at:
                changes_at = min(changes_at, override.starts_at)
            elif moment < override.ends_at:
                return Duty(override.person, override=override), min(changes_at, override.ends_at)
        duty, layers_change_at = self._duty_by_version(moment)
        return duty, min(changes_at, layers_change_at)

    def _duty_by_version(self, moment: datetime) -> tuple[Duty, datetime]:
        """Before the rota existed, today's layers apply."""
        timetable, edited_at = self, _END_OF_TIME
        for rota, saved_at, replaced_at in self.earlier:
            if moment >= replaced_at:
                break
            if saved_at is None or saved_at <= moment:
                timetable, edited_at = Timetable(rota), replaced_at
                break
            edited_at = saved_at
        duty, changes_at = timetable._duty_by_layers(moment)
        return duty, min(changes_at, edited_at)

    def _duty_by_layers(self, moment: datetime) -> tuple[Duty, datetime]:
        zone = self.rota.zone
        local = wall_time_of(moment, zone)
        while True:
            duty, local = self._duty_by_local_time(local)
            changes_at = _END_OF_TIME if local == NEVER else moment_of(local, zone)
            # In a repeated hour, the next change by the clocks may have happened already.
            if changes_at > moment:
                return duty, changes_at

    def _duty_by_local_time(self, local: datetime) -> tuple[Duty, datetime]:
        soonest = NEVER
        for number in range(len(self.rota.layers), 0, -1):
            person, changes_at = self.rota.layers[number - 1].person_at(local)
            soonest = min(soonest, changes_at)
            if person is not None:
                return Duty(person, layer=number), soonest
        return Duty(), soonest
