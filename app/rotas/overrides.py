"""Overrides. They are records, not configuration, so applying a file leaves them alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, TypedDict

from marshmallow import fields
from sqlalchemy import func, insert, select

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.errors import Conflict, Forbidden, Invalid, NotFound
from app.base.fields import Duration, ModelSchema, Name, Text, doc
from app.domain.config.snapshot import Config
from app.domain.rotas.person import Person
from app.domain.rotas.rota import Override, check_year
from app.resources.references import must_exist
from app.rotas.people import find_own
from app.rotas.service import rotas
from app.store.configuration import begin_change, raise_revision
from app.store.overrides import end_overrides, this_second
from app.store.paging import Page, PageRequest, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.rotas import rota_overrides

LONGEST_OVERRIDE = timedelta(days=366)
MOST_OVERRIDES_AHEAD = 500


class Moment(fields.AwareDateTime):
    def __init__(self, description: str) -> None:
        hint = "Write a time with its offset, such as 2027-01-04T09:00:00+01:00."
        messages: dict[str, Any] = {"invalid": hint, "invalid_awareness": hint}
        super().__init__(validate=check_year, metadata=doc(description), error_messages=messages)


@dataclass(frozen=True, kw_only=True)
class OverrideRequest:
    person: Annotated[str | None, Name(metadata=doc("By default, the caller."))] = None
    starts_at: Annotated[datetime | None, Moment("By default, or if it has passed, now.")] = None
    ends_at: Annotated[datetime | None, Moment("Give this or for.")] = None
    duration: Annotated[
        timedelta | None, Duration("How long it lasts.", "1s", "366d", data_key="for")
    ] = None
    comment: Annotated[str, Text()] = ""

    def period(self, now: datetime) -> tuple[datetime, datetime]:
        starts_at = self.starts_at or now
        if self.ends_at and not self.duration:
            ends_at = self.ends_at
        elif self.duration and not self.ends_at:
            ends_at = starts_at + self.duration
        else:
            raise Invalid("ends_at", "Give either ends_at or for.")
        if ends_at <= now:
            raise Invalid("ends_at", "This time has passed. An override cannot change the past.")
        starts_at = max(starts_at, now)
        if not starts_at < ends_at <= starts_at + LONGEST_OVERRIDE:
            longest = LONGEST_OVERRIDE.days
            raise Invalid("ends_at", f"Give a time after the start, by at most {longest} days.")
        return starts_at, ends_at


class OverrideRequestSchema(ModelSchema):
    model = OverrideRequest


class OverrideView(TypedDict):
    id: int
    rota: str
    person: str
    starts_at: datetime
    ends_at: datetime
    created_by: str
    comment: str
    actions: dict[str, Action]


@transactional
def create_override(
    work: UnitOfWork, actor: Actor, rota: str, request: OverrideRequest
) -> OverrideView:
    actor.require(Permission.RESPOND)
    config = begin_change(work, work.runtime.configs)
    rotas.find(config, rota)
    person, now = _person_for(config, actor, request), this_second(work)
    starts_at, ends_at = request.period(now)
    ahead = select(func.count()).where(
        rota_overrides.c.rota == rota, rota_overrides.c.ends_at > now
    )
    if work.execute(ahead).scalar_one() >= MOST_OVERRIDES_AHEAD:
        raise Conflict(f"{rota} has {MOST_OVERRIDES_AHEAD} overrides ahead. Change its layers.")
    new = insert(rota_overrides).values(
        rota=rota,
        person=person.name,
        starts_at=starts_at,
        ends_at=ends_at,
        created_by=actor.name,
        comment=work.runtime.redactor(config).text(request.comment),
    )
    override = Override(**work.execute(new.returning(rota_overrides)).one()._mapping)
    _audit(work, actor, "create", override)
    return _present(actor, override, now)


@transactional
def list_overrides(
    work: UnitOfWork, actor: Actor, rota: str, page: PageRequest, *, with_ended: bool = False
) -> Page[OverrideView]:
    actor.require(Permission.VIEW)
    rotas.find_stored(work.config(), rota)
    now = work.now()
    query = select(rota_overrides).where(rota_overrides.c.rota == rota)
    if not with_ended:
        query = query.where(rota_overrides.c.ends_at > now)
    return read_page(work, query, page, lambda row: _present(actor, Override(**row._mapping), now))


@transactional
def delete_override(work: UnitOfWork, actor: Actor, rota: str, override_id: int) -> None:
    actor.require(Permission.RESPOND)
    raise_revision(work)
    this_one = (rota_overrides.c.id == override_id) & (rota_overrides.c.rota == rota)
    if (row := work.execute(select(rota_overrides).where(this_one)).first()) is None:
        raise NotFound(f"The rota {rota} has no override {override_id}.")
    override = Override(**row._mapping)
    if reason := _why_not_theirs(actor, override):
        raise Forbidden(reason)
    if reason := _why_over(override, work.now()):
        raise Conflict(reason)
    end_overrides(work, this_one)
    _audit(work, actor, "delete", override)


def _person_for(config: Config, actor: Actor, request: OverrideRequest) -> Person:
    if request.person is not None:
        must_exist("person", request.person, config.stored_of("person"))
        return find_own(config, actor, request.person)
    if not (linked := config.roster.people_acting_as(actor.name)):
        raise Invalid("person", "You are not linked to a person, so name one.")
    return linked[0]


def _why_not_theirs(actor: Actor, override: Override) -> str | None:
    if actor.may(Permission.CONFIGURE) or actor.name == override.created_by:
        return None
    return f"{override.created_by} added this override. Ask them, or an operator, to delete it."


def _why_over(override: Override, now: datetime) -> str | None:
    return "This override is over, and stays on record." if override.ends_at <= now else None


def _audit(work: UnitOfWork, actor: Actor, verb: str, override: Override) -> None:
    audit.record(
        work,
        actor,
        f"alert.override.{verb}",
        override.id,
        rota=override.rota,
        person=override.person,
        starts_at=override.starts_at.isoformat(),
        ends_at=override.ends_at.isoformat(),
    )


def _present(actor: Actor, override: Override, now: datetime) -> OverrideView:
    obstacle = _why_not_theirs(actor, override) or _why_over(override, now)
    return {
        "id": override.id,
        "rota": override.rota,
        "person": override.person,
        "starts_at": override.starts_at,
        "ends_at": override.ends_at,
        "created_by": override.created_by,
        "comment": override.comment,
        "actions": {"delete": actor.action(Permission.RESPOND, obstacle)},
    }
