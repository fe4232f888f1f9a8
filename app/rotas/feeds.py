"""A person's shifts as an iCalendar feed, at a private address. Only its hash is stored."""

from datetime import datetime, timedelta
from typing import TypedDict

from icalendar import Calendar, Event, vDuration
from sqlalchemy import delete, select

from app.access import audit
from app.access.roles import Actor, Permission
from app.access.tokens import digest_of, new_token
from app.base.errors import NotFound
from app.domain.config.snapshot import Config
from app.domain.matching.fields import digest_of_values
from app.rotas.people import find_own, people
from app.rotas.service import ShiftView, shifts_of_person
from app.store.configuration import begin_change
from app.store.db import upsert
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.rotas import calendar_feeds

FEED_BEHIND = timedelta(days=31)
FEED_AHEAD = timedelta(days=183)
REFRESH_EVERY = timedelta(hours=1)


class FeedView(TypedDict):
    url: str


@transactional
def replace_feed(work: UnitOfWork, actor: Actor, name: str) -> FeedView:
    """The address is shown once. The person's earlier one stops working."""
    actor.require(Permission.RESPOND)
    # As a change of configuration, so that the person cannot be deleted meanwhile.
    find_own(begin_change(work, work.runtime.configs), actor, name)
    token = new_token()
    feed = {"person": name, "digest": digest_of(token), "created_at": work.now()}
    upsert(work, calendar_feeds, [feed])
    audit.record(work, actor, "alert.person.feed.create", name)
    return {"url": f"{work.runtime.settings.public_url}/calendar/{token}.ics"}


@transactional
def delete_feed(work: UnitOfWork, actor: Actor, name: str) -> None:
    find_own(work.config(), actor, name)
    if not work.execute(delete(calendar_feeds).where(calendar_feeds.c.person == name)).rowcount:
        raise NotFound(f"{name} has no calendar feed.")
    audit.record(work, actor, "alert.person.feed.delete", name)


def read_feed(runtime: Runtime, token: str) -> bytes:
    def read(work: UnitOfWork) -> tuple[str | None, Config, datetime]:
        owner = select(calendar_feeds.c.person).where(calendar_feeds.c.digest == digest_of(token))
        return work.execute(owner).scalar(), work.config(), work.now()

    name, config, now = runtime.run(read)
    if name is None:
        raise NotFound("This calendar address is unknown or was replaced. Make a new one.")
    people.find(config, name)
    calendar = Calendar()
    calendar.add("version", "2.0")
    calendar.add("prodid", "-//Tocsin//Rotas//EN")
    calendar.add("x-wr-calname", f"On call: {name}")
    calendar.add("refresh-interval", vDuration(REFRESH_EVERY), parameters={"value": "DURATION"})
    for shift in runtime.run(lambda work: _shifts_around(work, name, now)):
        calendar.add_component(_event_of(shift, now, runtime.settings.public_url))
    return bytes(calendar.to_ical())


def _shifts_around(work: UnitOfWork, name: str, now: datetime) -> list[ShiftView]:
    # From a midnight, so that the shifts at the edges change only once a day.
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    shifts = shifts_of_person(work, name, today - FEED_BEHIND, today + FEED_AHEAD)
    if shifts["next_since"] is not None:
        # They do not all fit, and those ahead matter more.
        shifts = shifts_of_person(work, name, today, today + FEED_AHEAD)
    return shifts["items"]


def _event_of(shift: ShiftView, now: datetime, public_url: str) -> Event:
    event = Event()
    identity = [public_url, shift["rota"], shift["person"], shift["starts_at"].isoformat()]
    event.add("uid", digest_of_values(identity))
    event.add("dtstamp", now)
    event.add("dtstart", shift["starts_at"])
    event.add("dtend", shift["ends_at"])
    event.add("summary", f"On call for {shift['rota']}")
    event.add("description", f"{shift['person']} is {shift['reason']}.")
    event.add("url", f"{public_url}/rotas/{shift['rota']}")
    # Being on call does not make someone unavailable for meetings.
    event.add("transp", "TRANSPARENT")
    return event
