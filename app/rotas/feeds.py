"""A person's shifts as an iCalendar feed, at a private address. Only its hash is stored."""

from datetime import datetime, timedelta
from typing import TypedDict

from sqlalchemy import delete, select

from app.access import audit
from app.access.roles import Actor, Permission
from app.access.tokens import digest_of, new_token
from app.base.errors import NotFound
from app.domain.config.snapshot import Config
from app.rotas.people import find_own, people
from app.rotas.service import ShiftView, shifts_of_person
from app.store.configuration import begin_change
from app.store.db import upsert
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.rotas import calendar_feeds

FEED_BEHIND = timedelta(days=31)
FEED_AHEAD = timedelta(days=183)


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
    # Imported here, because it is large and many installations do not use it.
    from app.rotas.calendars import calendar_of

    shifts = runtime.run(lambda work: _shifts_around(work, name, now))
    return calendar_of(name, shifts, now, runtime.settings.public_url)


def _shifts_around(work: UnitOfWork, name: str, now: datetime) -> list[ShiftView]:
    # From a midnight, so that the shifts at the edges change only once a day.
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    shifts = shifts_of_person(work, name, today - FEED_BEHIND, today + FEED_AHEAD)
    if shifts["next_since"] is not None:
        # They do not all fit, and those ahead matter more.
        shifts = shifts_of_person(work, name, today, today + FEED_AHEAD)
    return shifts["items"]
