"""For channels that keep threads: finds the thread of each message, and remembers new ones.

An edit is a row of its own, queued once the news has been delivered. So each attempt is one
request, and an edit that fails never holds up or repeats the news.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from app.chat.slack_members import member_of
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import (
    FIRING_KINDS,
    Attempt,
    Delivered,
    DeliveryKind,
    DeliveryState,
    Lease,
    Message,
)
from app.domain.rotas.person import Person
from app.domain.threads import OnCall, Thread
from app.store import threads as store
from app.store.db import Transaction
from app.store.outbox import finish
from app.store.tables.outbox import deliveries


def add_threads(
    tx: Transaction, config: Config, leases: Sequence[Lease], now: datetime
) -> list[Lease]:
    """Sets `thread` on the first row of each lease. Returns the leases that are still wanted."""
    wanted = []
    for lease in leases:
        channel = config.channels[lease.first.channel]
        if channel.keeps_threads:
            lease.first.thread = _thread_of(tx, channel, lease, now)
            lease.first.thread.on_call = list(_on_call(tx, config, channel, now))
        if reason := _why_unwanted(lease.first):
            finish(tx, DeliveryState.DROPPED, reason, deliveries.c.id == lease.first.id)
        else:
            wanted.append(lease)
    return wanted


def remember_threads(
    tx: Transaction, channel: Channel, attempts: Sequence[Attempt], now: datetime
) -> None:
    for attempt in attempts:
        first, result = attempt.lease.first, attempt.result
        if (thread := first.thread) is None:
            continue
        if not isinstance(result, Delivered):
            if result.is_thread_gone and thread.id is not None:
                store.note_gone(tx, channel.name, thread.id)
        elif first.alert_id is not None:
            _remember_news(tx, channel, attempt.lease, thread, result.message_id, now)
        elif thread.is_gone and thread.id and result.message_id:
            store.move_thread(tx, channel.name, thread.id, result.message_id)


def _why_unwanted(message: Message) -> str | None:
    if message.kind not in (DeliveryKind.EDIT, DeliveryKind.ANSWER):
        return None
    if message.thread is None:
        return "the channel no longer posts through an app"
    if message.kind is DeliveryKind.EDIT and not message.thread.alerts:
        return "its message was posted again, or its alerts are no longer kept"
    return None


def _thread_of(tx: Transaction, channel: Channel, lease: Lease, now: datetime) -> Thread:
    first = lease.first
    if first.kind is DeliveryKind.EDIT:
        alerts = store.read_alerts(tx, channel.name, first.key, channel.most_rows_in_message, now)
        return Thread(first.key, store.is_gone(tx, channel.name, first.key), alerts)
    is_firing = any(message.kind in FIRING_KINDS for message in lease.messages)
    # A summary is about many threads, and a page must stand on its own.
    if first.alert_id is None or first.is_summarised or (is_firing and first.address):
        return Thread()
    room = _room_of(channel, lease)
    places = store.places_of(tx, channel.name, room, (one.key for one in lease.messages))
    newest_by_key = {place.key: place.thread for place in places if not place.is_gone}
    own = set(newest_by_key.values())
    if not is_firing:
        return Thread(own.pop() if len(own) == 1 else None)
    of_group = first.group_key and store.recent_thread_of(
        tx, channel.name, room, first.group_key, now
    )
    for thread in filter(None, (of_group, *sorted(own, reverse=True))):
        if store.has_firing(tx, channel.name, thread):
            return Thread(thread)
    return Thread()


def _remember_news(
    tx: Transaction,
    channel: Channel,
    lease: Lease,
    thread: Thread,
    message_id: str | None,
    now: datetime,
) -> None:
    room = _room_of(channel, lease)
    latest = {message.key: message for message in lease.messages}
    places = store.places_of(tx, channel.name, room, latest)
    outdated = {place.thread for place in places if not place.is_gone}
    if thread.id is not None:
        outdated.add(thread.id)
    fired = {one.key for one in lease.messages if one.kind in FIRING_KINDS}
    if fired and (home := thread.id or message_id):
        store.add_alerts(tx, home, room, [latest[key] for key in fired], now)
    resolved = [key for key, message in latest.items() if message.is_resolved]
    store.note_resolved(tx, channel.name, room, resolved)
    store.queue_edits(tx, channel.name, sorted(outdated))


def _room_of(channel: Channel, lease: Lease) -> str:
    return lease.first.address or channel.room


def _on_call(tx: Transaction, config: Config, channel: Channel, now: datetime) -> Iterator[OnCall]:
    for rota in channel.mentioned_rotas:
        found = config.roster.recipients((), [rota], now).found
        if not found:
            yield OnCall(rota, None)
        for person, _ in found:
            yield OnCall(rota, person.name, _member_for(tx, config, channel, person))


def _member_for(tx: Transaction, config: Config, channel: Channel, person: Person) -> str | None:
    """From their contact on this channel, or on another of its kind, or else from their user."""
    for contact in sorted(person.contacts, key=lambda one: one.channel != channel.name):
        carrier = config.channels.get(contact.channel)
        if carrier is not None and carrier.kind == channel.kind:
            return contact.to
    return member_of(tx, person.user) if person.user else None
