"""How a person's contacts are doing, and testing them."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import TypedDict

from sqlalchemy import func, select

from app.delivery.contacts.health import ContactHealth, ContactKey, read_healths
from app.delivery.service import find_delivery
from app.domain.config.snapshot import Config
from app.domain.messages.model import DeliveryKind, NewDelivery
from app.domain.rotas.person import Contact, Person
from app.store.db import Transaction
from app.store.delivery_status import DeliveryView
from app.store.outbox import IS_PENDING_FOR_PERSON, enqueue
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.tables.outbox import contact_health, deliveries


class ContactState(StrEnum):
    UNTRIED = "untried"
    OK = "ok"
    FAILING = "failing"
    # Its channel is turned off.
    OFF = "off"


class ContactStatus(TypedDict):
    channel: str
    state: ContactState
    pending: int
    last_error: str | None
    last_error_at: datetime | None
    last_delivered_at: datetime | None


def contact_statuses(
    tx: Transaction, config: Config, people: Sequence[Person]
) -> dict[str, list[ContactStatus]]:
    """By person, in the order of their contacts. They hold no address, so anyone may see them."""
    names = [person.name for person in people]
    healths = read_healths(tx, contact_health.c.person.in_(names))
    key = deliveries.c["recipient", "channel", "address"]
    waiting = select(*key, func.count()).where(IS_PENDING_FOR_PERSON, key.recipient.in_(names))
    pending = {ContactKey(*row[:3]): row[3] for row in tx.execute(waiting.group_by(*key))}

    def status_of(contact: ContactKey) -> ContactStatus:
        health = healths.get(contact) or ContactHealth(*contact)
        return {
            "channel": contact.channel,
            "state": _state_of(health, config),
            "pending": pending.get(contact, 0),
            "last_error": health.last_error,
            "last_error_at": health.last_error_at,
            "last_delivered_at": health.last_delivered_at,
        }

    return {
        person.name: [
            status_of(ContactKey(person.name, one.channel, one.to)) for one in person.contacts
        ]
        for person in people
    }


def queue_tests(
    work: UnitOfWork, person: Person, contacts: Sequence[Contact], by: str
) -> list[DeliveryView]:
    """One for each contact. A test that is still waiting is not queued again."""
    ids = []
    for contact in contacts:
        rows = ContactKey(person.name, contact.channel, contact.to).pending_rows
        waiting = select(deliveries.c.id).where(rows, deliveries.c.kind == DeliveryKind.TEST)
        test = NewDelivery(contact.channel, DeliveryKind.TEST, uuid.uuid4().hex)
        test.recipient, test.address = person.name, contact.to
        test.note = f"{by} is testing this contact of {person.name}."
        ids.append(work.execute(waiting).scalar() or enqueue(work, [test])[0])
    work.wake(WorkerTask.DELIVERIES)
    return [find_delivery(work, one) for one in ids]


def _state_of(health: ContactHealth, config: Config) -> ContactState:
    if health.channel not in config.enabled_channels:
        return ContactState.OFF
    if health.last_error:
        return ContactState.FAILING
    return ContactState.OK if health.last_delivered_at else ContactState.UNTRIED
