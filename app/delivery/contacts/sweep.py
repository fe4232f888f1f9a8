"""Forgets removed contacts and old pages, and wakes a worker for the messages that wait."""

from sqlalchemy import delete, exists, select, tuple_

from app.delivery.contacts.health import ContactKey
from app.delivery.contacts.pages import delete_old_pages
from app.domain.messages.model import DeliveryState
from app.store.outbox import IS_PENDING_FOR_PERSON, finish
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.tables.outbox import contact_health

_KEY = contact_health.c["person", "channel", "address"]


def tidy_contacts(work: UnitOfWork) -> None:
    # Read before the configuration, so that a contact added in between is not seen as removed.
    known = {ContactKey(*row) for row in work.execute(select(*_KEY))}
    is_any_pending = work.execute(select(exists().where(IS_PENDING_FOR_PERSON))).scalar()
    config = work.config()
    listed = {
        ContactKey(person.name, contact.channel, contact.to)
        for person in config.roster.people.values()
        for contact in person.contacts
    }
    if removed := known - listed:
        work.execute(delete(contact_health).where(tuple_(*_KEY).in_(removed)))
    delete_old_pages(work)
    if is_any_pending and config.stored_of("person"):
        work.wake(WorkerTask.DELIVERIES)
    elif is_any_pending:
        # Without people, no dispatcher looks at these rows.
        finish(work, DeliveryState.DROPPED, "the person was deleted", IS_PENDING_FOR_PERSON)
