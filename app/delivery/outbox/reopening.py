"""A page for an acknowledged incident wakes no one, so the incident is closed and opened again.

An incident counts as acknowledged from before the acknowledgement is sent until after it has been
closed. A worker that dies in between can therefore cause a second page, but not a silent one.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import delete, select, update

from app.domain.alerts.model import is_acknowledged
from app.domain.channels.model import Channel
from app.domain.messages.model import FIRING_KINDS, Attempt, DeliveryKind, Lease, Message
from app.store.db import Transaction, upsert
from app.store.tables.incidents import acknowledged_incidents
from app.store.tables.outbox import deliveries


def mark_reopening(
    tx: Transaction, channel: Channel, leases: Sequence[Lease], now: datetime
) -> None:
    """Note the acknowledgements among the leases, and mark the pages that must undo one."""
    if not _is_told_of_acknowledgements(channel):
        return
    incidents = {lease.first.incident for lease in leases}
    acknowledged = acknowledged_among(tx, channel.name, incidents)
    for lease in leases:
        if since := acknowledged.get(lease.first.incident):
            news = [one for one in lease.messages if _is_news(one, channel, since, now)]
            lease.first.reopens = bool(news)
            _make_first_pages(tx, news)
    taken = {one.first.incident for one in leases if one.first.kind is DeliveryKind.ACKNOWLEDGED}
    rows = [{"channel": channel.name, "incident": one, "acknowledged_at": now} for one in taken]
    upsert(tx, acknowledged_incidents, rows)


def forget_closed(tx: Transaction, channel: Channel, attempts: Sequence[Attempt]) -> None:
    if not _is_told_of_acknowledgements(channel):
        return
    delivered = (attempt.lease for attempt in attempts if attempt.failure is None)
    closed = [one.first.incident for one in delivered if one.first.reopens or _closes(one)]
    if closed:
        tx.execute(
            delete(acknowledged_incidents).where(
                acknowledged_incidents.c.channel == channel.name,
                acknowledged_incidents.c.incident.in_(closed),
            )
        )


def acknowledged_among(
    tx: Transaction, channel: str, incidents: Collection[str]
) -> dict[str, datetime]:
    found = select(*acknowledged_incidents.c["incident", "acknowledged_at"]).where(
        acknowledged_incidents.c.channel == channel,
        acknowledged_incidents.c.incident.in_(incidents),
    )
    return {row.incident: row.acknowledged_at for row in tx.execute(found)}


def _is_told_of_acknowledgements(channel: Channel) -> bool:
    return channel.pages and DeliveryKind.ACKNOWLEDGED in channel.acknowledgement_kinds


def _closes(lease: Lease) -> bool:
    latest = {message.key: message for message in lease.messages}
    return all(message.is_resolved for message in latest.values()) and not lease.first.others


def _is_news(message: Message, channel: Channel, acknowledged_at: datetime, now: datetime) -> bool:
    if message.kind not in FIRING_KINDS or message.resolved_at is not None:
        return False
    # A log line opens a new alert each hour, and the acknowledgement holds for those too.
    is_same_line = channel.group_by is None and message.about.log is not None
    return not is_acknowledged(acknowledged_at if is_same_line else message.acknowledged_at, now)


def _make_first_pages(tx: Transaction, messages: Sequence[Message]) -> None:
    """A reminder may be withdrawn or given up, which would leave its alert with no incident."""
    reminders = [message for message in messages if message.kind is DeliveryKind.REMINDER]
    for message in reminders:
        message.kind = DeliveryKind.FIRED
    if reminders:
        rows = update(deliveries).where(deliveries.c.id.in_([one.id for one in reminders]))
        tx.execute(rows.values(kind=DeliveryKind.FIRED))
