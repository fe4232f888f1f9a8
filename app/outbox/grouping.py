"""Joins the rows of a group into one message, and keeps its messages apart."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import exists, select, update

from app.alerts.tables import alerts
from app.channels.model import Channel
from app.db import Transaction, upsert
from app.events.model import FIRING
from app.outbox.leasing import lease_end, lease_rest_of_group
from app.outbox.model import Attempt, DeliveryState, Lease
from app.outbox.tables import deliveries, group_holds

_INCIDENT_GOES_ON = "not sent: other alerts of its incident still fire"


def postpone_held(tx: Transaction, channel: str, now: datetime) -> None:
    """Move rows to the end of their group's interval, so that they do not look overdue."""
    held = select(deliveries.c.id, group_holds.c.held_until).where(
        deliveries.c.channel == channel,
        deliveries.c.group_key.is_not(None),
        deliveries.c.finished_at.is_(None),
        deliveries.c.not_before <= now,
        group_holds.c.channel == channel,
        group_holds.c.group_key == deliveries.c.group_key,
        group_holds.c.held_until > now,
        group_holds.c.lease_token.is_(None),
    )
    rows = held.with_for_update(of=deliveries, key_share=True, skip_locked=True).cte()
    tx.execute(
        update(deliveries).where(deliveries.c.id == rows.c.id).values(not_before=rows.c.held_until)
    )


def gather(tx: Transaction, channel: Channel, leases: list[Lease], now: datetime) -> list[Lease]:
    """One lease for each message. The caller holds the channel's turn."""
    alone = [lease for lease in leases if lease.first.group_key is None]
    groups: dict[str, Lease] = {}
    for lease in leases:
        if (key := lease.first.group_key) is None:
            continue
        if groups.setdefault(key, lease) is not lease:
            _join(tx, groups[key], lease)
    for lease in groups.values():
        room = max(channel.most_rows_in_message - len(lease.messages), 0)
        lease.messages += lease_rest_of_group(tx, lease, room, now)
        lease.messages.sort(key=lambda message: message.id)
    sent = [lease for lease in groups.values() if not _is_dropped(tx, channel, lease, now)]
    upsert(tx, group_holds, [_hold_in_flight(lease, now) for lease in sent])
    return sorted(alone + sent, key=lambda lease: lease.first.id)


def start_intervals(
    tx: Transaction, channel: Channel, attempts: Sequence[Attempt], now: datetime
) -> None:
    for attempt in attempts:
        is_whole = len(attempt.lease.messages) < channel.most_rows_in_message
        pauses = channel.group_by is not None and attempt.failure is None and is_whole
        hold_group(tx, attempt.lease, until=now + channel.group_interval if pauses else now)


def hold_group(tx: Transaction, lease: Lease, until: datetime) -> None:
    """End the hold of a message in flight, unless another worker has taken the group over."""
    if lease.first.group_key is not None:
        ours = update(group_holds).where(
            group_holds.c.channel == lease.first.channel,
            group_holds.c.group_key == lease.first.group_key,
            group_holds.c.lease_token == lease.token,
        )
        tx.execute(ours.values(held_until=until, lease_token=None))


def _join(tx: Transaction, group: Lease, lease: Lease) -> None:
    group.messages += lease.messages
    if lease.token != group.token:
        row = update(deliveries).where(deliveries.c.id == lease.first.id)
        tx.execute(row.values(lease_token=group.token))


def _hold_in_flight(lease: Lease, now: datetime) -> dict[str, object]:
    return {
        "channel": lease.first.channel,
        "group_key": lease.first.group_key,
        "held_until": lease_end(now),
        "lease_token": lease.token,
    }


def _is_dropped(tx: Transaction, channel: Channel, lease: Lease, now: datetime) -> bool:
    """A group is one incident, which only the last of its alerts may close."""
    latest = {message.alert_id: message for message in lease.messages}.values()
    if not channel.pages or not all(message.is_resolved for message in latest):
        return False
    in_group = alerts.c.groups[channel.name].as_string() == lease.first.group_key
    if not tx.execute(select(exists().where(alerts.c.state == FIRING, in_group))).scalar():
        return False
    rows = update(deliveries).where(deliveries.c.id.in_([one.id for one in lease.messages]))
    ended = {"finished_at": now, "lease_token": None, "leased_until": None}
    tx.execute(rows.values(state=DeliveryState.DROPPED, last_error=_INCIDENT_GOES_ON, **ended))
    return True
