"""A file may leave out the contacts of a linked person, who then keeps them up to date."""

from collections.abc import Iterable
from dataclasses import replace

from app.config_files.document import Entry
from app.domain.config.snapshot import Config
from app.domain.rotas.person import Person
from app.rotas.people import LISTED_CONTACTS
from app.store.managed_items import ItemId


def with_own_contacts(entry: Entry, config: Config) -> Entry:
    """The entry, with the stored contacts if it is a linked person who is given none."""
    person = entry.item
    if not isinstance(person, Person) or person.contacts or not person.actor_names:
        return entry
    stored = config.roster.people.get(person.name, person)
    return replace(entry, item=replace(person, contacts=stored.contacts))


def marks_of_contacts(entries: Iterable[Entry], origin: str) -> dict[ItemId, str | None]:
    """For each person, the file that lists their contacts, or None if it does not."""
    return {
        (LISTED_CONTACTS, entry.item.name): origin if entry.item.contacts else None
        for entry in entries
        if isinstance(entry.item, Person)
    }
