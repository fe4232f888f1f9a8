"""Claims due rows for one worker, most urgent first. Any number of workers may do so at once.

OFFSET 0 keeps the planner from merging lookups, so each can use only one index; see `tables`.
"""

import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import msgspec
from sqlalchemy import select, update

from app.delivery.outbox.health import Health, while_probing
from app.delivery.outbox.reading import ALERT_BODY, decode_messages, in_order_of, messages_sql
from app.domain.channels.model import Channel
from app.domain.messages.model import Lease, Message, Urgency
from app.domain.messages.retry import LONGEST_WAIT_WHILE_FIRING
from app.store.db import Prepared, Transaction
from app.store.tables.outbox import channel_health

# A lease is renewed while its message is in flight.
LEASE_SECONDS = 15
# In bytes of alerts. The rest of such a group goes in the next message.
LARGEST_GROUP = 16 * 1024 * 1024
# A receiver that is up may reject only some messages, so a probe tries this many criticals.
MOST_CRITICALS_IN_PROBE = 32


class _Wanted(msgspec.Struct):
    channel: str
    room: int
    first_tries: bool = True
    retries: bool = True
    least_urgent: int = Urgency.LOW
    window_closed_at: datetime | None = None
    group_key: str | None = None


def _choice(order: str, condition: str = "true") -> str:
    """Walks the due rows, and takes for each the first pending row of its key.

    That is usually the row itself. If an older row has the same key, it is sent first instead.
    """
    return f"""
        SELECT first.id FROM (
            SELECT id, kind, key, recipient, group_key, urgency FROM deliveries
            WHERE channel = wanted.channel AND turn IS NOT NULL AND urgency <= wanted.least_urgent
                AND not_before <= %(now)s AND (leased_until IS NULL OR leased_until <= %(now)s)
                AND (attempts = 0 OR wanted.retries) AND {condition}
            ORDER BY {order} OFFSET 0
        ) AS due, LATERAL (
            SELECT id FROM deliveries AS d
            WHERE id = (
                SELECT min(id) FROM (
                    SELECT id, recipient FROM deliveries
                    WHERE key = due.key AND channel = wanted.channel AND finished_at IS NULL
                    OFFSET 0
                ) AS of_key WHERE recipient = due.recipient
            )
                AND state = 'pending' AND (leased_until IS NULL OR leased_until <= %(now)s)
                AND (held_until IS NULL OR held_until <= %(now)s)
                AND CASE WHEN attempts = 0 THEN wanted.first_tries ELSE wanted.retries END
                AND (not_before <= %(now)s OR group_key = due.group_key OR (
                    due.kind = 'fired' AND last_attempt_at
                        <= %(now)s - interval '{LONGEST_WAIT_WHILE_FIRING.seconds} seconds'
                ))
                -- A critical does not wait for its group's interval, only for a send in flight.
                AND (group_key IS NULL OR NOT EXISTS (
                    SELECT FROM group_holds AS hold
                    WHERE hold.channel = d.channel AND hold.group_key = d.group_key
                        AND hold.held_until > %(now)s
                        AND (hold.lease_token IS NOT NULL OR due.urgency <> {Urgency.TOP})
                    OFFSET 0
                ))
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS first
        LIMIT wanted.room
    """


# Once one row of a group is due, the rest go with it. Rows of one alert stay in order.
_REST_OF_GROUP = f"""
    SELECT id FROM deliveries WHERE id = ANY(array(
        SELECT id FROM (
            SELECT rest.id, sum((
                SELECT octet_length({ALERT_BODY}::text) FROM alerts AS a WHERE id = rest.alert_id
            )) OVER (ORDER BY rest.id ROWS UNBOUNDED PRECEDING) AS bytes
            FROM (
                SELECT id, key, recipient, alert_id, leased_until FROM deliveries
                WHERE channel = wanted.channel AND group_key = wanted.group_key
                    AND state = 'pending' AND (held_until IS NULL OR held_until <= %(now)s)
                ORDER BY channel, group_key, id + 0 OFFSET 0
            ) AS rest
            WHERE (rest.leased_until IS NULL OR rest.leased_until <= %(now)s)
                AND NOT EXISTS (
                    SELECT FROM (
                        SELECT id, recipient, group_key FROM deliveries
                        WHERE key = rest.key AND channel = wanted.channel AND finished_at IS NULL
                        OFFSET 0
                    ) AS other
                    WHERE other.id < rest.id AND other.recipient = rest.recipient
                        AND other.group_key IS DISTINCT FROM wanted.group_key
                    OFFSET 0
                )
            ORDER BY rest.id LIMIT wanted.room
        ) AS sized WHERE coalesce(bytes, 0) <= {LARGEST_GROUP}
    )) AND state = 'pending'
    FOR NO KEY UPDATE SKIP LOCKED
"""


def _prepared(name: str, choice: str) -> Prepared:
    sql = f"""
        WITH chosen AS (
            SELECT array(
                SELECT picked.id FROM json_to_recordset(%(wanted)s) AS wanted (
                    channel text, room int, first_tries boolean, retries boolean,
                    least_urgent smallint, window_closed_at timestamptz, group_key text
                ), LATERAL ({choice}) AS picked
            ) AS ids
        ), leased AS (
            UPDATE deliveries SET lease_token = %(token)s, leased_until = %(until)s,
                -- The worker whose lease ran out may have sent it.
                last_attempt_at = coalesce(
                    leased_until - interval '{LEASE_SECONDS} seconds', last_attempt_at
                )
            WHERE id = ANY((SELECT ids FROM chosen)::bigint[])
            RETURNING *
        )
        SELECT (SELECT ids FROM chosen), ({messages_sql("leased")})
    """
    types = {"wanted": "json", "token": "bigint", "now": "timestamptz", "until": "timestamptz"}
    return Prepared(f"lease_{name}", sql, **types)


_MOST_URGENT = _prepared("most_urgent", _choice("urgency, turn, id"))
_NEWEST = _prepared("newest", _choice("urgency, id DESC"))
_LEAST_TRIED = _prepared(
    "least_tried",
    _choice("urgency, is_plain DESC, attempts, id", "(attempts > 0 OR kind = 'fired')"),
)
_PAST_WINDOW = _prepared(
    "past_window",
    _choice("urgency, turn, id", "queued_at <= wanted.window_closed_at AND NOT is_overdue"),
)
_GROUP = _prepared("rest_of_group", _REST_OF_GROUP)

_RENEW = """
    UPDATE deliveries AS d SET leased_until = %(until)s
    FROM unnest(%(ids)s::bigint[], %(tokens)s::bigint[]) AS held (id, token)
    WHERE d.id = held.id AND d.lease_token = held.token;
    UPDATE group_holds SET held_until = %(until)s
    WHERE channel = ANY(%(channels)s::text[]) AND lease_token = ANY(%(group_tokens)s::bigint[])
        AND group_key = ANY(%(group_keys)s::text[])
"""

# A channel, and how many more messages this worker can take on for it.
Capacities = Sequence[tuple[Channel, int]]


def lease_due(
    tx: Transaction, capacities: Capacities, healths: Mapping[str, Health], now: datetime
) -> list[Lease]:
    """Up to `room` rows for each channel. A failing channel only gets probes."""
    healthy: list[_Wanted] = []
    probes: list[Lease] = []
    for channel, room in capacities:
        health = healths.get(channel.name)
        if health is None:
            healthy.append(_Wanted(channel.name, room))
        elif health.is_paused(now):
            probes += _lease_critical_during_pause(tx, room, health, now)
        else:
            its_probes = _lease_probe(tx, channel, room, health, now)
            probes += its_probes
            if not health.first_try_failures and (left := room - len(its_probes)) > 0:
                healthy.append(_Wanted(channel.name, left, retries=not health.failures))
    return probes + _lease(tx, _MOST_URGENT, healthy, now)


def note_probes(tx: Transaction, leases: Sequence[Lease], now: datetime) -> None:
    """Call for the leases that will really be sent, in the transaction that made them."""
    probes = {lease.first.channel: lease for lease in leases if lease.is_probe}
    for channel, lease in probes.items():
        this_channel = channel_health.c.channel == channel
        health = Health(**tx.execute(select(channel_health).where(this_channel)).one()._asdict())
        probing = while_probing(health, now, with_first_try=lease.is_first_try)
        tx.execute(update(channel_health).where(this_channel), msgspec.structs.asdict(probing))


def lease_rest_of_group(tx: Transaction, lease: Lease, room: int, now: datetime) -> list[Message]:
    wanted = _Wanted(lease.first.channel, room, group_key=lease.first.group_key)
    return _claim(tx, _GROUP, [wanted], lease.token, now)


def renew(tx: Transaction, leases: Sequence[Lease], now: datetime) -> None:
    if not leases:
        return
    tx.execute_sql(
        _RENEW,
        {
            **rows_of(leases),
            "channels": [lease.first.channel for lease in leases],
            "group_tokens": [lease.token for lease in leases],
            "group_keys": [lease.first.group_key for lease in leases],
            "until": lease_end(now),
        },
    )

    def note_renewal() -> None:
        for lease in leases:
            lease.expires = tx.began + LEASE_SECONDS

    tx.after_commit.append(note_renewal)


def rows_of(leases: Sequence[Lease]) -> dict[str, list[int]]:
    """Each row's id and token, as a statement's parameters."""
    return {
        "ids": [message.id for lease in leases for message in lease.messages],
        "tokens": [lease.token for lease in leases for _ in lease.messages],
    }


def lease_end(now: datetime) -> datetime:
    return now + timedelta(seconds=LEASE_SECONDS)


def _lease_probe(
    tx: Transaction, channel: Channel, room: int, known: Health, now: datetime
) -> list[Lease]:
    if not any(known.may_probe(now, with_first_try=first) for first in (True, False)):
        return []
    if (health := _lock_health(tx, channel.name)) is None:
        return []
    closed = _Wanted(channel.name, room, window_closed_at=now - channel.retry.window)
    if last_attempts := _lease(tx, _PAST_WINDOW, [closed], now):
        return last_attempts
    for is_first_try in (True, False):
        if not health.may_probe(now, with_first_try=is_first_try):
            continue
        if leases := _choose_probe(tx, health, room, now, is_first_try=is_first_try):
            return leases
    return []


def _lease_critical_during_pause(
    tx: Transaction, room: int, known: Health, now: datetime
) -> list[Lease]:
    if not (room and known.may_probe_with_critical(now)):
        return []
    health = _lock_health(tx, known.channel)
    if health is None or not health.may_probe_with_critical(now):
        return []
    leases = _lease(tx, _LEAST_TRIED, [_Wanted(health.channel, 1, least_urgent=Urgency.TOP)], now)
    for lease in leases:
        lease.is_probe = True
    return leases


def _lock_health(tx: Transaction, channel: str) -> Health | None:
    """None if another worker has the lock, so that all workers together send one probe."""
    locked = select(channel_health).where(channel_health.c.channel == channel)
    row = tx.execute(locked.with_for_update(skip_locked=True)).first()
    return None if row is None else Health(**row._asdict())


def _choose_probe(
    tx: Transaction, health: Health, room: int, now: datetime, *, is_first_try: bool
) -> list[Lease]:
    """The newest goes first, so that messages which the receiver rejects cannot block it."""
    choice = _NEWEST if is_first_try else _LEAST_TRIED
    one = _Wanted(health.channel, 1, first_tries=is_first_try, retries=not is_first_try)
    criticals = msgspec.structs.replace(
        one, room=min(room, MOST_CRITICALS_IN_PROBE), least_urgent=Urgency.TOP
    )
    leases = _lease(tx, choice, [criticals], now) if health.is_answering else []
    leases = leases or _lease(tx, choice, [one], now)
    for lease in leases:
        lease.is_probe = True
    return leases


def _lease(tx: Transaction, choice: Prepared, wanted: list[_Wanted], now: datetime) -> list[Lease]:
    if not wanted:
        return []
    token = secrets.randbits(63)
    messages = _claim(tx, choice, wanted, token, now)
    return [Lease([message], token, tx.began + LEASE_SECONDS) for message in messages]


def _claim(
    tx: Transaction, choice: Prepared, wanted: list[_Wanted], token: int, now: datetime
) -> list[Message]:
    parameters = {
        "wanted": msgspec.json.encode(wanted).decode(),
        "token": token,
        "now": now,
        "until": lease_end(now),
    }
    ids, messages = tx.execute_sql(tx.call_of(choice), parameters).one()
    return in_order_of(ids, decode_messages(messages))
