"""Counts what else fires in a message's group, so that its title can give the true totals."""

from collections.abc import Sequence
from typing import Any

import msgspec

from app.delivery.outbox.reading import ALERT_BODY
from app.domain.channels.model import Channel
from app.domain.messages.model import ACKNOWLEDGEMENT_KINDS, Lease, Message, Tally
from app.store.db import Transaction

# A namespace is read from the alert's JSON, which is too slow for more alerts than this.
MOST_NAMESPACES_READ = 2000

# The first part is written as the index `alerts_by_group` is, so that no other index fits.
# The second is the flapping alerts, which the channel takes for firing while their resolve is held.
GROUP_MEMBERS = """
    SELECT * FROM alerts
    WHERE groups IS NOT NULL AND ending IS NULL
        AND groups::jsonb @> jsonb_build_object(%(channel)s::text, %(group)s::text)
    UNION ALL
    SELECT ended.* FROM flaps, LATERAL (
        SELECT * FROM alerts WHERE id = flaps.alert_id OFFSET 0
    ) AS ended
    WHERE flaps.flap_id IS NOT NULL AND held_channels ? %(channel)s AND ended.ending IS NOT NULL
        AND ended.groups ->> %(channel)s = %(group)s
"""
# A summary is of no one group, so its totals are those of its alerts' names.
_OF_SAME_NAMES = """
    SELECT * FROM (SELECT * FROM alerts WHERE state = 'firing' OFFSET 0) AS firing
    WHERE name IN (SELECT unnest(%(names)s::text[])) AND told -> %(channel)s IS NOT NULL
"""
_GROUP_OF_ALERT = "SELECT groups ->> %(channel)s FROM alerts WHERE id = %(id)s"

_decode = msgspec.json.Decoder(list[Tally]).decode


def _tallies_sql(members: str) -> str:
    return f"""
        WITH member AS MATERIALIZED (
            SELECT id, name, severity, started_at, body FROM ({members}) AS member
            WHERE key NOT IN (SELECT unnest(%(keys)s::text[]))
        )
        SELECT array_to_json(array(
            SELECT json_build_array(name, severity, namespace, count(*), min(started_at))
            FROM (
                SELECT name, severity, started_at, coalesce(
                    CASE WHEN (SELECT count(*) FROM member) <= {MOST_NAMESPACES_READ}
                        THEN {ALERT_BODY} #>> '{{labels,namespace}}'
                    END, ''
                ) AS namespace FROM member AS a
            ) AS each GROUP BY name, severity, namespace ORDER BY min(started_at), name
        ))::text
    """


def add_totals(tx: Transaction, channel: Channel, leases: Sequence[Lease]) -> None:
    for lease in leases if channel.is_read_by_people else ():
        # A pager is sent a resolve only to close its incident, whatever else fires.
        is_closing = channel.pages and lease.is_only_resolves
        if lease.first.kind not in ACKNOWLEDGEMENT_KINDS and not is_closing:
            lease.first.others = _others_firing(tx, channel, lease)


def read_by_group(tx: Transaction, sql: str, parameters: dict[str, object]) -> Any:
    """The index of groups can only be read as a bitmap, which the dispatcher has turned off."""
    tx.execute_sql("SET LOCAL enable_bitmapscan = on", {})
    found = tx.execute_sql(sql, parameters).one()
    tx.execute_sql("SET LOCAL enable_bitmapscan = off", {})
    return found


def group_of_alert(tx: Transaction, message: Message) -> str | None:
    own = {"channel": message.channel, "id": message.alert_id}
    group: str | None = tx.execute_sql(_GROUP_OF_ALERT, own).scalar()
    return group


def _others_firing(tx: Transaction, channel: Channel, lease: Lease) -> list[Tally]:
    first = lease.first
    if first.group_key is None or (channel.group_by is None and not first.is_summarised):
        return []
    wanted = {"channel": channel.name, "keys": [message.key for message in lease.messages]}
    if first.is_summarised:
        names = list({message.about.name for message in lease.messages})
        found = tx.execute_sql(_tallies_sql(_OF_SAME_NAMES), {**wanted, "names": names})
        return _decode(found.scalar_one())
    group = first.group_key
    if first.recipient:
        # A retry for one recipient has a group key of its own.
        group = group_of_alert(tx, first) or group
    [tallies] = read_by_group(tx, _tallies_sql(GROUP_MEMBERS), {**wanted, "group": group})
    return _decode(tallies)
