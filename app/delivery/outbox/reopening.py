"""A page for an acknowledged incident wakes no one, so it goes under a new key.

That opens a new incident at the service. The old one is closed only afterwards, by a message of its
own, so no failure leaves a firing alert without an incident. An acknowledgement that arrives late
has the old key, and mutes nothing.
"""

import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime

from sqlalchemy import select, update

from app.domain.alerts.model import is_acknowledged
from app.domain.channels.model import Channel
from app.domain.messages.model import (
    FIRING_KINDS,
    Attempt,
    DeliveryKind,
    Lease,
    Message,
    NewDelivery,
    Urgency,
)
from app.store.db import AnySelect, Transaction, upsert
from app.store.outbox import enqueue
from app.store.tables.incidents import acknowledged_incidents

# Starts the key of a row that closes a replaced incident. The rest is its key at the service.
_REPLACED = "replaced "
_REPLACED_NOTE = "A new incident has replaced this acknowledged one."
# In place of an incident, in a row that says when a backup was restored. Retention removes it.
_RESTORED = "any, since a restore"


@dataclass
class _Incident:
    """A row of `acknowledged_incidents`."""

    channel: str
    incident: str
    acknowledged_at: datetime | None = None
    new_key: str | None = None
    keys_to_close: list[str] = field(default_factory=list)
    closed_at: datetime | None = None

    @property
    def key(self) -> str:
        return self.new_key or self.incident

    def reopen(self) -> None:
        if self.closed_at is None:
            self.keys_to_close.append(self.key)
        # Random, so that no key is used twice, even after a restore.
        self.new_key = f"{self.incident}-{secrets.token_hex(4)}"
        self.acknowledged_at = self.closed_at = None


def choose_service_keys(
    tx: Transaction, channel: Channel, leases: Sequence[Lease], now: datetime
) -> None:
    """What this stores is committed before the leases are sent, so a retry has the same key."""
    if not channel.is_muted_by_acknowledgement:
        return
    known = _read(tx, _query(channel.name, [_RESTORED, *(one.first.incident for one in leases)]))
    restored_at = known[_RESTORED].acknowledged_at if _RESTORED in known else None
    changed = {}
    for lease in leases:
        name = lease.first.incident
        incident = known.setdefault(name, _Incident(channel.name, name, restored_at))
        if lease.first.kind is DeliveryKind.ACKNOWLEDGED:
            incident.acknowledged_at = now
            changed[name] = incident
        elif _needs_new_key(lease, incident, channel, now):
            incident.reopen()
            changed[name] = incident
        lease.first.service_key = incident.key.removeprefix(_REPLACED)
    upsert(tx, acknowledged_incidents, [asdict(one) for one in changed.values()])


def close_replaced(tx: Transaction, channel: Channel, attempts: Sequence[Attempt]) -> None:
    """Call with the results. A trigger or a resolve that was accepted ends the earlier keys."""
    if not channel.is_muted_by_acknowledgement:
        return
    accepted = {
        one.lease.first.incident: one.lease
        for one in attempts
        if one.failure is None and one.lease.first.kind is not DeliveryKind.ACKNOWLEDGED
    }
    for incident in _read(tx, _query(channel.name, accepted).with_for_update()).values():
        lease = accepted[incident.incident]
        if lease.first.service_key != incident.key:
            # This worker lost its lease, and the incident has moved on.
            continue
        if incident.keys_to_close:
            enqueue(tx, [_closing(channel, key) for key in incident.keys_to_close])
        incident.keys_to_close = []
        incident.closed_at = tx.now() if lease.is_only_resolves else None
        upsert(tx, acknowledged_incidents, [asdict(incident)])


def assume_all_acknowledged(tx: Transaction, channels: Iterable[Channel]) -> None:
    """Call after a restore. Any key may have been acknowledged since the backup was taken."""
    now, names = tx.now(), [one.name for one in channels if one.is_muted_by_acknowledgement]
    rows = acknowledged_incidents.c
    unacknowledged = rows.acknowledged_at.is_(None) & rows.channel.in_(names)
    tx.execute(update(acknowledged_incidents).where(unacknowledged).values(acknowledged_at=now))
    marks = [_Incident(name, _RESTORED, acknowledged_at=now, closed_at=now) for name in names]
    upsert(tx, acknowledged_incidents, [asdict(mark) for mark in marks])


def is_acknowledged_there(tx: Transaction, message: Message) -> bool:
    found = _read(tx, _query(message.channel, [message.incident])).get(message.incident)
    return found is not None and found.acknowledged_at is not None


def _query(channel: str, incidents: Collection[str]) -> AnySelect:
    return select(acknowledged_incidents).where(
        acknowledged_incidents.c.channel == channel,
        acknowledged_incidents.c.incident.in_(incidents),
    )


def _read(tx: Transaction, query: AnySelect) -> dict[str, _Incident]:
    return {row.incident: _Incident(**row._asdict()) for row in tx.execute(query)}


def _needs_new_key(lease: Lease, incident: _Incident, channel: Channel, now: datetime) -> bool:
    if lease.is_only_resolves:
        return False
    if incident.closed_at is not None:
        return True
    since = incident.acknowledged_at
    return since is not None and any(_is_news(one, channel, since, now) for one in lease.messages)


def _is_news(message: Message, channel: Channel, acknowledged_at: datetime, now: datetime) -> bool:
    if message.kind not in FIRING_KINDS or message.resolved_at is not None:
        return False
    # A log line opens a new alert each hour, and the acknowledgement holds for those too.
    is_same_line = channel.group_by is None and message.about.log is not None
    return not is_acknowledged(acknowledged_at if is_same_line else message.acknowledged_at, now)


def _closing(channel: Channel, key: str) -> NewDelivery:
    closing = NewDelivery(channel.name, DeliveryKind.RESOLVED, _REPLACED + key)
    closing.urgency, closing.note = Urgency.NORMAL, _REPLACED_NOTE
    return closing
