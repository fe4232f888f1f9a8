"""Configuring people, and what a person may do for themselves."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypedDict

from sqlalchemy import delete, select

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.errors import Conflict, Forbidden, Invalid
from app.base.fields import JsonObject
from app.delivery.contacts.service import ContactStatus, contact_statuses, queue_tests
from app.domain.config import kinds
from app.domain.config.kinds import Spec
from app.domain.config.snapshot import Config
from app.domain.rotas.person import Person, hidden_address
from app.resources.references import check_references
from app.resources.service import Resource
from app.store import configuration as store
from app.store.delivery_status import DeliveryView
from app.store.managed_items import read_managed_items, unmark
from app.store.overrides import end_overrides
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.outbox import pages
from app.store.tables.rotas import calendar_feeds, rota_overrides

# Among the managed items, this kind marks a person whose contacts a file lists.
LISTED_CONTACTS = "contacts"

_NO_CONTACTS = "This person has no contacts. Add one first."


class PersonDetails(TypedDict):
    on_call_for: list[str]
    feed_created_at: datetime | None
    contact_status: list[ContactStatus]


class ContactsView(TypedDict):
    contacts: list[JsonObject]
    # The channels that the caller may use, each with what its addresses look like.
    channels: dict[str, str]
    actions: dict[str, Action]


class People(Resource[Person]):
    kind = kinds.PERSON

    def concealed(self, spec: Spec) -> Spec:
        """An address is private, and whoever knows an ntfy topic can read its pages."""
        if not isinstance(contacts := spec.get("contacts"), list):
            return spec
        hidden = [
            {**one, "to": hidden_address(str(one.get("to")))} if isinstance(one, dict) else None
            for one in contacts
        ]
        return {**spec, "contacts": hidden}

    def details_of_all(
        self, work: UnitOfWork, actor: Actor, config: Config, items: Sequence[Person]
    ) -> dict[str, PersonDetails]:
        names, now = [person.name for person in items], work.now()
        on_call_for = defaultdict(list)
        for rota, timetable in config.roster.timetables.items():
            on_call_for[timetable.duty_at(now).person].append(rota)
        feeds = select(*calendar_feeds.c["person", "created_at"]).where(
            calendar_feeds.c.person.in_(names)
        )
        feed_times = {feed.person: feed.created_at for feed in work.execute(feeds)}
        statuses = contact_statuses(work, config, items)
        return {
            name: {
                "on_call_for": on_call_for[name],
                "feed_created_at": feed_times.get(name),
                "contact_status": statuses[name],
            }
            for name in names
        }

    def actions(self, actor: Actor, item: Person) -> dict[str, Action]:
        obstacle = why_not_for(actor, item) or (None if item.contacts else _NO_CONTACTS)
        return {**super().actions(actor, item), "test": actor.action(Permission.RESPOND, obstacle)}

    def delete_within(
        self, work: UnitOfWork, actor: Actor, before: Config, name: str
    ) -> str | None:
        """An override holds up a deletion by hand. It never holds up a file, which ends it."""
        now = work.now()
        for timetable in before.roster.timetables_with(name):
            for override in timetable.overrides:
                if override.person == name and override.ends_at > now:
                    raise Conflict(
                        f"{name} is used by override {override.id} of rota {override.rota}."
                        " Delete that first."
                    )
        return super().delete_within(work, actor, before, name)

    def removing(self, work: UnitOfWork, config: Config, item: Person) -> None:
        end_overrides(work, rota_overrides.c.person == item.name)
        work.execute(delete(calendar_feeds).where(calendar_feeds.c.person == item.name))
        # Their links must not start to work again for a new person of the same name.
        work.execute(delete(pages).where(pages.c.person == item.name))
        unmark(work, LISTED_CONTACTS, item.name)


people = People()


def why_not_for(actor: Actor, person: Person) -> str | None:
    """Why the caller may not act for this person. Whoever may configure acts for anyone."""
    if actor.may(Permission.CONFIGURE) or actor.name in person.actor_names:
        return None
    return (
        f"You are not linked to {person.name}, and acting for someone else needs the configure"
        " permission. An operator links you by setting the person's user or token_name."
    )


def find_own(config: Config, actor: Actor, name: str) -> Person:
    actor.require(Permission.RESPOND)
    person = people.find(config, name)
    if reason := why_not_for(actor, person):
        raise Forbidden(reason)
    return person


@transactional
def read_contacts(work: UnitOfWork, actor: Actor, name: str) -> ContactsView:
    config = work.config()
    return _present(work, actor, config, find_own(config, actor, name))


@transactional
def send_tests(
    work: UnitOfWork, actor: Actor, name: str, contact: int | None = None
) -> list[DeliveryView]:
    """Queue a test for each contact at once, or for the one with that number, counted from 1."""
    person = find_own(work.config(), actor, name)
    if not person.contacts:
        raise Conflict(_NO_CONTACTS)
    if contact is not None and not 1 <= contact <= len(person.contacts):
        raise Invalid("contact", f"Give a number from 1 to {len(person.contacts)}.")
    chosen = person.contacts if contact is None else [person.contacts[contact - 1]]
    audit.record(work, actor, "alert.person.test", name, channels=[one.channel for one in chosen])
    return queue_tests(work, person, chosen, actor.name)


def replace_contacts(
    runtime: Runtime, actor: Actor, name: str, contacts: list[JsonObject]
) -> ContactsView:
    """Change a person's contacts, and nothing else about them."""

    def save(work: UnitOfWork) -> ContactsView:
        config = store.begin_change(work, runtime.configs)
        before = find_own(config, actor, name)
        if obstacle := _why_fixed(work, before):
            raise Conflict(obstacle)
        wanted = people.kind.load({"name": name, "contacts": contacts})
        person = replace(before, contacts=wanted.contacts)
        check_references(config, person)
        _check_self_service(config, actor, before, person)
        people.write(work, config, person)
        recorded = people.concealed(people.kind.dump(person))["contacts"]
        audit.record(work, actor, "alert.person.contacts", name, contacts=recorded)
        return _present(work, actor, config, person)

    return runtime.run(save)


def _check_self_service(config: Config, actor: Actor, before: Person, after: Person) -> None:
    usable = _usable_channels(config, actor, before)
    for number, contact in enumerate(after.contacts):
        if contact.channel not in usable:
            problem = f"Only an operator can add a contact on {contact.channel}."
            raise Invalid(f"contacts.{number}.channel", problem)


def _usable_channels(config: Config, actor: Actor, person: Person) -> dict[str, str]:
    granted = {contact.channel for contact in person.contacts}
    return {
        name: form.description
        for name, channel in sorted(config.channels.items())
        if (form := channel.address_form)
        and (form.is_self_service or name in granted or actor.may(Permission.CONFIGURE))
    }


def _why_fixed(work: UnitOfWork, person: Person) -> str | None:
    """The next apply would put the old address back, and pages would go there unnoticed."""
    origin = read_managed_items(work, LISTED_CONTACTS).get((LISTED_CONTACTS, person.name))
    return origin and (
        f"The contacts of {person.name} are listed in {origin}. Change them there, or leave them"
        " out of that file so that they can be edited here."
    )


def _present(work: UnitOfWork, actor: Actor, config: Config, person: Person) -> ContactsView:
    return {
        "contacts": people.kind.dump(person)["contacts"],
        "channels": _usable_channels(config, actor, person),
        "actions": {"edit": actor.action(Permission.RESPOND, _why_fixed(work, person))},
    }
