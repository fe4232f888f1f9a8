"""Reads the rest of a message's group, for a channel that is always sent the whole group."""

from datetime import datetime

import msgspec

from app.delivery.outbox.holds import Holds
from app.delivery.outbox.leasing import LARGEST_GROUP
from app.delivery.outbox.reading import ALERT_BODY
from app.delivery.outbox.totals import GROUP_MEMBERS, group_of_alert, read_by_group
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import DeliveryKind, DeliveryState, Lease, Member
from app.store.db import Transaction
from app.store.outbox import finish
from app.store.tables.outbox import deliveries

MOST_MEMBERS = 10_000
SENT_WITH_GROUP = "it was sent again with its group since its last reminder"

_READ_MEMBERS = f"""
    WITH member AS MATERIALIZED (
        SELECT id, started_at, body FROM ({GROUP_MEMBERS}) AS member
        WHERE key NOT IN (SELECT unnest(%(keys)s::text[]))
    )
    SELECT (SELECT count(*) FROM member), array_to_json(array(
        SELECT json_build_array(id, started_at, body) FROM (
            SELECT *, sum(octet_length(body::text)) OVER (ORDER BY id) AS bytes FROM (
                SELECT id, started_at, {ALERT_BODY} AS body
                FROM (SELECT * FROM member ORDER BY id LIMIT {MOST_MEMBERS}) AS a OFFSET 0
            ) AS oldest
        ) AS sized WHERE bytes <= {LARGEST_GROUP}
    ))::text
"""
_IS_OTHERS_TURN_LATER = """
    SELECT max(id) FILTER (WHERE NOT is_own AND state = 'delivered')
        > max(id) FILTER (WHERE is_own AND id < %(first)s)
    FROM (
        SELECT unnest(%(own)s::bigint[]) AS alert, true AS is_own
        UNION ALL SELECT unnest(%(others)s::bigint[]), false
    ) AS member, LATERAL (
        SELECT id, channel, state FROM deliveries WHERE alert_id = member.alert OFFSET 0
    ) AS earlier
    WHERE channel = %(channel)s
"""
_decode = msgspec.json.Decoder(list[Member]).decode


def add_members(
    tx: Transaction, config: Config, channel: Channel, leases: list[Lease], now: datetime
) -> list[Lease]:
    """The leases that are still to be sent, each with its group."""
    if not channel.gets_whole_group:
        return leases
    holds, wanted = Holds(tx, config, now), []
    for lease in leases:
        if lease.first.group_key is not None:
            _read_members(tx, lease, holds)
        if _is_early_repeat(tx, lease):
            rows = deliveries.c.id.in_([message.id for message in lease.messages])
            finish(tx, DeliveryState.DROPPED, SENT_WITH_GROUP, rows)
        else:
            wanted.append(lease)
    return wanted


def _read_members(tx: Transaction, lease: Lease, holds: Holds) -> None:
    first = lease.first
    keys = [message.key for message in lease.messages]
    group = group_of_alert(tx, first) or first.group_key
    count, found = read_by_group(
        tx, _READ_MEMBERS, {"channel": first.channel, "group": group, "keys": keys}
    )
    members = _decode(found)
    holds.read_ahead(member.event for member in members)
    unmuted = [one for one in members if holds.on(one.alert_id, one.event) is None]
    first.members_left_out = count - len(members)
    if group == first.group_key:
        first.members = unmuted
    else:
        # It was split off because the receiver kept refusing the group.
        first.members_left_out += len(unmuted)


def _is_early_repeat(tx: Transaction, lease: Lease) -> bool:
    """Each alert has its own reminders, but the group is repeated only once in a period.

    The alerts that it was last sent for repeat it, and the others skip their turn.
    """
    first = lease.first
    if not first.members or any(one.kind is not DeliveryKind.REMINDER for one in lease.messages):
        return False
    parameters = {
        "own": [message.alert_id for message in lease.messages],
        "others": [member.alert_id for member in first.members],
        "channel": first.channel,
        "first": first.id,
    }
    return bool(tx.execute_sql(_IS_OTHERS_TURN_LATER, parameters).scalar_one())
