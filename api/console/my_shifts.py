"""A person's own page: their shifts, their contacts and their calendar feed."""

from contextlib import suppress
from datetime import timedelta

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, done, page, previous_page
from api.console.item_state import state_of
from api.context import runtime
from app.access.roles import Permission
from app.base.durations import parse_duration
from app.base.errors import Conflict, Invalid, each_error
from app.base.fields import JsonObject
from app.domain.rotas.person import MOST_CONTACTS
from app.resources.service import ItemView
from app.rotas import feeds, people
from app.rotas.service import LONGEST_PERIOD, list_shifts_of_person, own_person_name
from app.store.runtime import UnitOfWork

blueprint = Blueprint("my_shifts", __name__)

_CONTACT_FIELDS = ("channel", "to", "after")


@blueprint.get("/my-shifts")
def show() -> Answer:
    return _page()


@state_of("people")
def _shifts(person: ItemView) -> dict[str, object]:
    now = runtime().run(UnitOfWork.now)
    shifts = call(list_shifts_of_person, person["name"], now, now + LONGEST_PERIOD)
    return {"shifts": shifts["items"]}


@blueprint.post("/my-shifts/contacts")
def save_contacts() -> Answer:
    actor().require(Permission.RESPOND)
    rows = zip(*(request.form.getlist(field) for field in _CONTACT_FIELDS), strict=False)
    contacts = [
        {"channel": channel, "to": to.strip(), "after": after.strip() or "0s"}
        for channel, to, after in rows
        if to.strip()
    ]
    contacts.sort(key=_delay_of)
    try:
        call(people.replace_contacts, _own_name(), contacts)
    except (ValidationError, Invalid) as error:
        return _page(typed=contacts, problems=_problems_in(error)), 422
    return done("Saved your contacts.", "/my-shifts")


@blueprint.post("/people/<name:name>/contacts/test")
def test_contacts(name: str) -> Answer:
    tests = call(people.send_tests, name, request.args.get("contact", type=int))
    channels = ", ".join(test["channel"] for test in tests)
    # On a phone, the results are far down the page.
    return done(f"A test is on its way through {channels}.", f"{previous_page()}#live")


@blueprint.post("/my-shifts/feed")
def replace_feed() -> Answer:
    # It is shown at once, because a message for the next page would be kept in the cookie.
    return _page(feed_url=call(feeds.replace_feed, _own_name())["url"])


@blueprint.post("/my-shifts/feed/delete")
def delete_feed() -> Answer:
    call(feeds.delete_feed, _own_name())
    return done("Your calendar feed is off.", "/my-shifts")


def _own_name() -> str:
    actor().require(Permission.RESPOND)
    if (name := call(own_person_name)) is None:
        raise Conflict("Your user is not linked to a person. Ask an operator to link it.")
    return str(name)


def _delay_of(contact: JsonObject) -> timedelta:
    with suppress(ValueError):
        return parse_duration(contact["after"])
    return timedelta.max


def _problems_in(error: ValidationError | Invalid) -> list[str]:
    errors = {error.field: error.problem} if isinstance(error, Invalid) else error.messages
    problems = []
    for path, text in each_error(errors):
        match ".".join(path).split("."):
            case ["contacts", number, _]:
                problems.append(f"Contact {int(number) + 1}: {text}")
            case _:
                problems.append(text)
    return problems


def _page(
    typed: list[JsonObject] | None = None,
    problems: list[str] | None = None,
    feed_url: str | None = None,
) -> str:
    if (name := call(own_person_name)) is None:
        return page("my_shifts.html", person=None)
    person = call(people.people.get, name)
    own = call(people.read_contacts, name) if actor().may(Permission.RESPOND) else None
    return page(
        "my_shifts.html",
        person=person,
        own=own,
        contacts=(own or person)["contacts"] if typed is None else typed,
        most_contacts=MOST_CONTACTS,
        problems=problems or [],
        feed_url=feed_url,
        **_shifts(person),
    )
