"""Claims the next message of each contact that is due. A contact has one in flight at most."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import func, select, update

from app.chat.threads import add_threads
from app.delivery.contacts.health import ContactKey, read_health, save_health
from app.delivery.contacts.pages import record_page, why_limited
from app.delivery.contacts.waiting import among, count_as_failed, hold_back, postpone, withdraw
from app.delivery.outbox.leasing import LEASE_SECONDS, lease_end
from app.delivery.outbox.reading import read_messages
from app.delivery.outbox.rechecking import recheck
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import ACKNOWLEDGEMENT_KINDS, DeliveryKind, Lease, Message
from app.store.db import Prepared, Transaction
from app.store.outbox import IS_NOT_HELD
from app.store.runtime import UnitOfWork
from app.store.tables.outbox import deliveries

# A message leaves once no alert has joined it for this long, or it has waited the longest time.
GATHERS_FOR = timedelta(seconds=1)
LONGEST_GATHERING = timedelta(seconds=5)
# The rest of a larger storm goes in the next message.
MOST_ROWS = 1000
# After this, no one expects a test to ring.
TEST_WAITS_FOR = timedelta(minutes=5)

_CONTACT_REMOVED = "this contact was removed"

_READ_WAITING = Prepared(
    "waiting_contacts",
    """
    SELECT json_build_array(array(
        SELECT json_build_array(
            json_build_array(recipient, channel, address), min(not_before),
            min(queued_at) FILTER (WHERE is_new), max(queued_at) FILTER (WHERE is_new)
        )
        FROM (
            SELECT *, attempts = 0 AND alert_id IS NOT NULL AS is_new FROM deliveries
            WHERE address IS NOT NULL AND state = 'pending'
                AND (held_until IS NULL OR held_until <= %(now)s)
        ) AS waiting
        GROUP BY recipient, channel, address
        HAVING min(not_before) <= %(now)s + interval '1 second'
            AND coalesce(max(leased_until) <= %(now)s, true)
        ORDER BY min(urgency), min(not_before)
    ), EXISTS (
        SELECT FROM deliveries WHERE unreached_at IS NOT NULL AND rerouted_at IS NULL
    ))::text
    """,
    now="timestamptz",
)
# By person, because a limit counts all of a person's contacts.
_TRY_LOCK = "SELECT pg_try_advisory_xact_lock(hashtextextended('person ' || %(name)s, 0))"


class _Waiting(NamedTuple):
    contact: ContactKey
    not_before: datetime
    # Of its messages about alerts that have not been tried.
    first_queued_at: datetime | None
    last_queued_at: datetime | None

    def is_due(self, now: datetime) -> bool:
        if self.first_queued_at is None or self.last_queued_at is None:
            return self.not_before <= now
        gathered_at = min(
            self.last_queued_at + GATHERS_FOR, self.first_queued_at + LONGEST_GATHERING
        )
        return max(self.not_before, gathered_at) <= now


_decode = msgspec.json.Decoder(tuple[list[_Waiting], bool]).decode


class Leased(NamedTuple):
    leases: Sequence[Lease] = ()
    # Something will be ready before the next usual poll.
    is_waiting: bool = False
    # Some pages have failed, and their next contacts have not been started.
    has_unreached: bool = False


def lease_for_contacts(tx: UnitOfWork, config: Config, room: int, now: datetime) -> Leased:
    found = tx.execute_sql(tx.call_of(_READ_WAITING), {"now": now}).scalar_one()
    waiting, has_unreached = _decode(found)
    due = [one.contact for one in waiting if one.is_due(now)][:room]
    leases = [lease for contact in due if (lease := _lease_next(tx, config, contact, now))]
    # Looking at a contact may have marked its pages as failed.
    return Leased(add_threads(tx, config, leases, now), bool(waiting), has_unreached or bool(due))


def _lease_next(tx: UnitOfWork, config: Config, contact: ContactKey, now: datetime) -> Lease | None:
    if not (messages := _lock_rows(tx, contact, now)):
        return None
    if not _is_listed(config, contact):
        _follow_change_of_address(tx, config, contact, messages)
        return None
    channel = config.channels[contact.channel]
    messages = _still_wanted(tx, config, channel, messages, now)
    for together in _each_message(messages):
        is_due = any((one.not_before or now) <= now for one in together)
        if is_due and _may_go(tx, config, contact, together, now):
            channels, secrets = config.channels.values(), tx.runtime.secrets
            is_shared = channel.is_shared_address(contact.address, channels, secrets)
            return _lease(tx, channel, together, now, has_link=not is_shared)
    return None


def _lock_rows(tx: Transaction, contact: ContactKey, now: datetime) -> list[Message]:
    """Empty if another worker is serving this person, or is sending to this contact."""
    if not tx.execute_sql(_TRY_LOCK, {"name": contact.person}).scalar():
        return []
    leased_until = select(func.max(deliveries.c.leased_until)).where(contact.pending_rows)
    if (tx.execute(leased_until).scalar() or now) > now:
        return []
    rows = select(deliveries.c.id).where(contact.pending_rows, IS_NOT_HELD)
    # So that rows which wait, or keep failing, cannot keep a new page out.
    rows = rows.order_by(deliveries.c.not_before > now, *deliveries.c["attempts", "urgency", "id"])
    locking = rows.limit(MOST_ROWS).with_for_update(key_share=True, skip_locked=True)
    return read_messages(tx, sorted(tx.execute(locking).scalars()), now)


def _is_listed(config: Config, contact: ContactKey) -> bool:
    if contact.channel not in config.channels:
        return False
    # A person whose settings cannot be read is still paged where they were last known to be.
    is_unreadable = ("person", contact.person) in config.unreadable
    return is_unreadable or contact.address in _addresses_on_channel(config, contact)


def _addresses_on_channel(config: Config, contact: ContactKey) -> list[str]:
    person = config.roster.people.get(contact.person)
    return [one.to for one in person.contacts if one.channel == contact.channel] if person else []


def _follow_change_of_address(
    tx: Transaction, config: Config, contact: ContactKey, messages: Sequence[Message]
) -> None:
    """A page goes to the corrected address. Nothing more goes to the old one."""
    addresses = _addresses_on_channel(config, contact)
    if addresses and contact.channel in config.channels:
        moved = update(deliveries).where(among([one for one in messages if one.is_page]))
        tx.execute(moved.values(address=addresses[0], attempts=0, not_before=tx.now()))
        messages = [one for one in messages if not one.is_page]
    count_as_failed(tx, _CONTACT_REMOVED, among(messages))
    withdraw(tx, messages, _CONTACT_REMOVED)


def _still_wanted(
    tx: Transaction, config: Config, channel: Channel, messages: list[Message], now: datetime
) -> list[Message]:
    ended = recheck(tx, config, messages, now)
    messages = [one for one in messages if one.id not in ended]
    # The channel may have been changed since these were queued.
    unfit = [one for one in messages if not channel.tells_people_of(one.kind)]
    withdraw(tx, unfit, "this contact does not get such messages")
    # Pages go first, so an older update would arrive after them and be wrong.
    latest = {one.key: one.id for one in messages}
    outdated = [one for one in messages if not one.is_page and one.id < latest[one.key]]
    withdraw(tx, outdated, "a newer message replaces it")
    withdrawn = {one.id for one in (*unfit, *outdated)}
    return [one for one in messages if one.id not in withdrawn]


def _each_message(messages: Sequence[Message]) -> list[list[Message]]:
    """The rows that leave together. Pages are first, and then those tried least."""
    together: dict[object, list[Message]] = defaultdict(list)
    for one in messages:
        if one.alert_id is None:
            together[one.id].append(one)
        elif one.kind in ACKNOWLEDGEMENT_KINDS:
            together[one.kind, one.note, one.group_key].append(one)
        else:
            # A row has a group key only if it was split off from a message that kept failing.
            together[one.is_page, one.group_key].append(one)
    return sorted(together.values(), key=lambda rows: (not rows[0].is_page, rows[-1].attempts))


def _may_go(
    tx: Transaction, config: Config, contact: ContactKey, messages: list[Message], now: datetime
) -> bool:
    """If not, this notes why, and when to look again."""
    health, first = read_health(tx, contact), messages[0]
    reason = _obstacle(tx, config, first, now)
    if health.is_paused_for(messages, now) and first.kind is not DeliveryKind.TEST:
        reason = reason or f"{health.last_error}, and the receiver asked for a wait"
    if reason and first.kind is DeliveryKind.TEST:
        # The person's page shows this as the result of their test.
        withdraw(tx, messages, reason)
        save_health(tx, replace(health, last_error=reason, last_error_at=now))
        return False
    if reason:
        hold_back(tx, messages, reason, now)
        return False
    if health.is_down(now):
        # It is tried anyway, but the next contact need not wait for another failure.
        count_as_failed(tx, str(health.last_error), among(messages))
    if (slot := health.next_slot(messages)) and now < slot:
        postpone(tx, messages, slot)
        return False
    return True


def _obstacle(tx: Transaction, config: Config, message: Message, now: datetime) -> str | None:
    channel = config.channels[message.channel]
    if not channel.enabled:
        return "the channel is turned off"
    if ("channel", channel.name) in config.unreadable:
        return "the channel's settings are not valid"
    if message.kind is DeliveryKind.TEST and now - message.queued_at > TEST_WAITS_FOR:
        return "no worker could send the test in time"
    limit = channel.limit_per_person
    return why_limited(tx, message, limit, now) if limit else None


def _lease(
    tx: Transaction, channel: Channel, messages: list[Message], now: datetime, *, has_link: bool
) -> Lease:
    page_id = record_page(tx, messages, channel.limit_per_person, now)
    # The worker whose lease ran out may have sent it.
    lost_attempt_at = deliveries.c.leased_until - timedelta(seconds=LEASE_SECONDS)
    tx.execute(
        update(deliveries)
        .where(among(messages))
        .values(
            lease_token=page_id,
            page_id=page_id,
            leased_until=lease_end(now),
            last_attempt_at=func.coalesce(lost_attempt_at, deliveries.c.last_attempt_at),
        )
    )
    for message in messages:
        message.page_id = page_id if message.is_page and has_link else None
    return Lease(messages, page_id, tx.began + LEASE_SECONDS)
