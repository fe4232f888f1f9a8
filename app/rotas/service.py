"""Configuring rotas, and reading who is on call."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice
from typing import TypedDict

from sqlalchemy import delete

from app.access.roles import Action, Actor, Permission
from app.base.errors import Invalid
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.rotas.rota import Rota
from app.domain.rotas.shifts import Shift, Timetable
from app.resources.service import Resource
from app.rotas.history import with_past
from app.rotas.people import people
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.rotas import rota_overrides

USUAL_PERIOD = timedelta(days=28)
LONGEST_PERIOD = timedelta(days=400)
MOST_SHIFTS = 2000


class OnCallView(TypedDict):
    people: list[str]
    until: datetime | None
    reason: str
    next: list[str]


class RotaDetails(TypedDict):
    on_call: OnCallView


class ShiftView(TypedDict):
    rota: str
    # None in a gap.
    person: str | None
    starts_at: datetime
    ends_at: datetime
    reason: str
    override_id: int | None


class ShiftList(TypedDict):
    items: list[ShiftView]
    # Where to go on from, if the period has too many shifts for one answer.
    next_since: datetime | None


class Rotas(Resource[Rota]):
    kind = kinds.ROTA

    def details(self, work: UnitOfWork, actor: Actor, config: Config, item: Rota) -> RotaDetails:
        return {"on_call": _on_call(config.roster.timetables[item.name], work.now())}

    def actions(self, actor: Actor, item: Rota) -> dict[str, Action]:
        return {**super().actions(actor, item), "override": actor.action(Permission.RESPOND)}

    def removing(self, work: UnitOfWork, config: Config, item: Rota) -> None:
        work.execute(delete(rota_overrides).where(rota_overrides.c.rota == item.name))


rotas = Rotas()


@transactional
def read_on_call(
    work: UnitOfWork, actor: Actor, name: str, at: datetime | None = None
) -> OnCallView:
    actor.require(Permission.VIEW)
    moment = at or work.now()
    return _on_call(_find_timetable(work, name, moment), moment)


@transactional
def list_shifts_of_rota(
    work: UnitOfWork,
    actor: Actor,
    name: str,
    since: datetime | None = None,
    until: datetime | None = None,
) -> ShiftList:
    """Gaps are listed too."""
    actor.require(Permission.VIEW)
    start, end = _period(work, since, until)
    timetable = _find_timetable(work, name, start)
    shifts = timetable.shifts(start, end)
    return _first_of(_present(timetable, shift) for shift in shifts)


@transactional
def list_shifts_of_person(
    work: UnitOfWork,
    actor: Actor,
    name: str,
    since: datetime | None = None,
    until: datetime | None = None,
) -> ShiftList:
    actor.require(Permission.VIEW)
    people.find(work.config(), name)
    return shifts_of_person(work, name, *_period(work, since, until))


@transactional
def own_person_name(work: UnitOfWork, actor: Actor) -> str | None:
    """The person whom the caller is linked to."""
    actor.require(Permission.VIEW)
    return next((one.name for one in work.config().roster.people_acting_as(actor.name)), None)


def shifts_of_person(work: UnitOfWork, name: str, start: datetime, end: datetime) -> ShiftList:
    def shifts_in(timetable: Timetable) -> Iterator[ShiftView]:
        return (_present(timetable, one) for one in timetable.shifts_of(name, start, end))

    timetables = with_past(work, work.config().roster.timetables.values(), start)
    by_rota = (shifts_in(one) for one in timetables if name in one.people)
    return _first_of(merge(*by_rota, key=lambda shift: shift["starts_at"]))


def _find_timetable(work: UnitOfWork, name: str, since: datetime) -> Timetable:
    config = work.config()
    return with_past(work, [config.roster.timetables[rotas.find(config, name).name]], since)[0]


def _on_call(timetable: Timetable, moment: datetime) -> OnCallView:
    duty, until = timetable.duty_at(moment), timetable.until(moment)
    successor = timetable.duty_at(until).person if until else None
    return {
        "people": [duty.person] if duty.person else [],
        "until": until,
        "reason": timetable.reason_for(duty),
        "next": [successor] if successor else [],
    }


def _period(
    work: UnitOfWork, since: datetime | None, until: datetime | None
) -> tuple[datetime, datetime]:
    start = since or work.now()
    end = until or start + USUAL_PERIOD
    if not start < end <= start + LONGEST_PERIOD:
        raise Invalid("until", f"Give a time after since, by at most {LONGEST_PERIOD.days} days.")
    return start, end


def _first_of(shifts: Iterable[ShiftView]) -> ShiftList:
    items = list(islice(shifts, MOST_SHIFTS + 1))
    next_since = items.pop()["starts_at"] if len(items) > MOST_SHIFTS else None
    return {"items": items, "next_since": next_since}


def _present(timetable: Timetable, shift: Shift) -> ShiftView:
    override = shift.duty.override
    return {
        "rota": timetable.rota.name,
        "person": shift.duty.person,
        "starts_at": shift.starts_at,
        "ends_at": shift.ends_at,
        "reason": timetable.reason_for(shift.duty),
        "override_id": override.id if override else None,
    }
