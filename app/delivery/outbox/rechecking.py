"""Checks messages just before they are sent, and withdraws those that are outdated or silenced."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec

from app.delivery.outbox.holds import Holds
from app.delivery.outbox.results import log_abandoned
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS, Ending, is_acknowledged
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import (
    ACKNOWLEDGEMENT_GROUP,
    ACKNOWLEDGEMENT_KINDS,
    FIRING_KINDS,
    DeliveryKind,
    DeliveryState,
    Lease,
    Message,
)
from app.domain.messages.rate_limit import SUMMARY_GATHERS_FOR
from app.domain.messages.retry import LAST_ATTEMPT_WITHIN
from app.store.db import Transaction
from app.store.flaps import ended_flaps_sql

TOO_OLD = "not sent: too old by the time a worker could try"
ACKNOWLEDGED = "its alert was acknowledged"
_ENDED = "its alert ended before it was sent"
_NEVER_SENT = "this channel was never sent its alert"


class _Ending(msgspec.Struct, omit_defaults=True):
    id: int
    # None keeps the last error.
    reason: str | None
    state: DeliveryState | None = None
    resume_at: datetime | None = None
    inhibited_by: int | None = None


class _Sibling(msgspec.Struct, array_like=True):
    """Another row of the same alert and channel."""

    id: int
    kind: DeliveryKind
    recipient: str
    event_id: int
    state: DeliveryState
    was_attempted: bool
    # The key of the summary that it is counted in, if any.
    summary: str | None
    may_resume: bool
    finished_at: datetime | None


class _History(msgspec.Struct, array_like=True):
    id: int
    siblings: list[_Sibling]
    # The episode before it ended without a resolve, and may have left an incident open.
    has_predecessor: bool


_END = f"""
    UPDATE deliveries AS d
    SET state = coalesce(ending.state, '{DeliveryState.DROPPED}'),
        last_error = coalesce(ending.reason, d.last_error),
        resume_at = ending.resume_at, inhibited_by = ending.inhibited_by,
        withdrawn_revision = %(revision)s, finished_at = %(now)s,
        turn = NULL, turn_key = NULL, lease_token = NULL, leased_until = NULL
    FROM json_to_recordset(%(endings)s) AS ending (
        id bigint, reason text, state text, resume_at timestamptz, inhibited_by bigint
    )
    WHERE d.id = ending.id
"""

_REJOIN_SUMMARY = """
    UPDATE deliveries AS d
    SET is_summarised = (d.kind = 'reminder'), group_key = joining.key, not_before = %(at)s,
        turn_key = NULL, lease_token = NULL, leased_until = NULL
    FROM unnest(%(ids)s::bigint[], %(keys)s::text[]) AS joining (id, key)
    WHERE d.id = joining.id
"""

# To a channel that people read, the flaps of a condition are one alert.
_READ_HISTORIES = f"""
    SELECT array_to_json(array(
        SELECT json_build_array(own.id, array(
            SELECT json_build_array(
                id, kind, recipient, event_id, state, last_attempt_at IS NOT NULL,
                CASE WHEN is_summarised THEN group_key END, resume_at IS NOT NULL, finished_at
            )
            FROM (SELECT * FROM deliveries WHERE alert_id = ANY(episodes.ids) OFFSET 0) AS other
            WHERE other.channel = own.channel AND other.id <> own.id
        ), coalesce(episodes.has_predecessor, false))
        FROM json_to_recordset(%(rows)s) AS own (
            id bigint, alert_id bigint, channel text, is_read boolean
        ), LATERAL (
            SELECT array_agg(id) AS ids, bool_or(supersedes IS NOT NULL) AS has_predecessor FROM (
                SELECT id, supersedes FROM alerts WHERE id = own.alert_id
                UNION ALL
                SELECT flap.* FROM (
                    SELECT key, flap_id FROM alerts
                    WHERE id = own.alert_id AND own.is_read AND flap_id IS NOT NULL OFFSET 0
                ) AS a, LATERAL {ended_flaps_sql("a")} AS flap
            ) AS episode
        ) AS episodes
    ))::text
"""
_decode_histories = msgspec.json.Decoder(list[_History]).decode


def still_wanted(
    tx: Transaction, config: Config, leases: Sequence[Lease], now: datetime
) -> list[Lease]:
    """The leases that have a row left after the recheck."""
    ended = recheck(tx, config, [message for lease in leases for message in lease.messages], now)
    for lease in leases if ended else ():
        lease.messages = [message for message in lease.messages if message.id not in ended]
    return [lease for lease in leases if lease.messages]


def recheck(
    tx: Transaction, config: Config, messages: Sequence[Message], now: datetime
) -> set[int]:
    """Withdraws or regroups rows that must not be sent now. Returns their ids. Lock them first."""
    holds = Holds(tx, config, now)
    firings = [one for one in messages if one.kind in FIRING_KINDS and one.event is not None]
    holds.read_ahead(message.about for message in firings)
    endings = {ending.id: ending for ending in _too_old(messages, config, now)}
    for message in firings:
        if ending := _recheck_firing(message, config.channels[message.channel], holds, now):
            endings.setdefault(message.id, ending)
    _end(tx, config, list(endings.values()), now)
    # Resolves come second: whether one is needed depends on what happened to its firing.
    dependent = [
        one
        for one in messages
        if one.alert_id is not None and one.id not in endings
        if (one.kind is not DeliveryKind.FIRED or one.recipient) and not one.is_page
        if one.kind is not DeliveryKind.UPDATE or one.recipient
    ]
    unneeded, rejoining = [], {}
    for message, history in zip(dependent, _read_histories(tx, config, dependent), strict=True):
        channel = config.channels[message.channel]
        if reason := _why_unneeded(message, channel, history, now):
            unneeded.append(_Ending(message.id, reason))
        elif summary := _summary_to_rejoin(message, channel, history):
            rejoining[message.id] = summary
    _end(tx, config, unneeded, now)
    if rejoining:
        parameters = {"ids": list(rejoining), "keys": list(rejoining.values())}
        tx.execute_sql(_REJOIN_SUMMARY, {**parameters, "at": now + SUMMARY_GATHERS_FOR})
    return {*endings, *(ending.id for ending in unneeded), *rejoining}


def _too_old(messages: Sequence[Message], config: Config, now: datetime) -> Iterator[_Ending]:
    for message in messages:
        channel = config.channels[message.channel]
        if message.is_page and _is_pointless_once_ended(message, channel):
            continue
        policy = channel.retry
        is_old = now - message.queued_at >= policy.window + LAST_ATTEMPT_WITHIN
        if (is_old or message.is_overdue) and not message.must_arrive:
            reason = None if message.is_overdue else TOO_OLD
            log_abandoned(
                message, policy, reason or "its alert ended before it could be delivered", now
            )
            yield _Ending(message.id, reason, DeliveryState.ABANDONED)


def _recheck_firing(
    message: Message, channel: Channel, holds: Holds, now: datetime
) -> _Ending | None:
    assert message.alert_id is not None
    has_ended = message.resolved_at is not None
    if has_ended and _is_pointless_once_ended(message, channel):
        return _Ending(message.id, _ENDED)
    if hold := holds.on(message.alert_id, message.about):
        if has_ended:
            return _Ending(message.id, hold.reason)
        return _Ending(message.id, hold.reason, None, hold.until, hold.inhibited_by)
    if message.acknowledged_at is None or not is_acknowledged(message.acknowledged_at, now):
        return None
    if message.is_page:
        # If the acknowledgement ends, whoever is on call then is paged.
        return _Ending(message.id, ACKNOWLEDGED)
    if message.is_overdue or message.held_until is not None:
        lapses_at = message.acknowledged_at + ACKNOWLEDGEMENT_LASTS
        return _Ending(message.id, ACKNOWLEDGED, None, lapses_at)
    if message.kind is DeliveryKind.REMINDER:
        return _Ending(message.id, ACKNOWLEDGED)
    return None


def _is_pointless_once_ended(message: Message, channel: Channel) -> bool:
    if message.kind is DeliveryKind.REMINDER:
        return True
    # A log alert that expires after its hour has not recovered.
    is_over = message.about.log is None or message.ending is not Ending.EXPIRED
    if message.is_page:
        return is_over
    return channel.pages and is_over and (message.last_attempt_at is None or message.is_summarised)


def _why_unneeded(
    message: Message, channel: Channel, history: _History, now: datetime
) -> str | None:
    if message.is_resolved and not channel.wants_resolves:
        return "the channel's send_resolved is off"
    if message.person is not None:
        return _why_update_is_unneeded(message, history)
    if message.recipient and message.recipient not in channel.recipients:
        return "its recipient was removed from the channel"
    if message.recipient:
        return (
            "a newer message has reached this recipient"
            if _is_superseded(message, history)
            else None
        )
    firings = [
        one
        for one in history.siblings
        if one.kind in FIRING_KINDS and one.id < message.id and not one.recipient
    ]
    if message.kind is DeliveryKind.REMINDER:
        is_early = any(_is_as_recent(one, message) for one in firings)
        return "an earlier message about it was still on its way" if is_early else None
    if message.kind in ACKNOWLEDGEMENT_KINDS:
        return _why_acknowledgement_is_unneeded(message, channel, firings, now)
    return None if history.has_predecessor else _why_resolve_is_unneeded(channel, firings)


def _why_update_is_unneeded(message: Message, history: _History) -> str | None:
    """A person hears that an alert is resolved or acknowledged only if they may have its page."""
    pages = [
        one
        for one in history.siblings
        if one.kind in FIRING_KINDS and one.recipient == message.person
    ]
    if _attempted(pages) == [] and not history.has_predecessor:
        return "this contact was never sent its alert"
    return None


def _summary_to_rejoin(message: Message, channel: Channel, history: _History) -> str | None:
    """An alert that was paged in a summary is reminded and acknowledged under that incident."""
    if message.person is not None:
        return None
    if not channel.pages or message.kind not in (DeliveryKind.REMINDER, DeliveryKind.ACKNOWLEDGED):
        return None
    summaries = [
        one.summary or ""
        for one in history.siblings
        if one.was_attempted and one.kind not in ACKNOWLEDGEMENT_KINDS
    ]
    if not summaries or not all(summaries) or message.is_summarised:
        return None
    key = (
        summaries[0]
        if message.kind is DeliveryKind.REMINDER
        else ACKNOWLEDGEMENT_GROUP + summaries[0]
    )
    return None if key == message.group_key else key


def _is_as_recent(firing: _Sibling, reminder: Message) -> bool:
    if firing.state is DeliveryState.DELIVERED and firing.finished_at is not None:
        return firing.finished_at >= reminder.queued_at
    is_coming = firing.state is DeliveryState.PENDING or firing.may_resume
    return is_coming and firing.kind is DeliveryKind.FIRED


def _why_acknowledgement_is_unneeded(
    message: Message, channel: Channel, firings: list[_Sibling], now: datetime
) -> str | None:
    if channel.pages and message.resolved_at is not None:
        return _ENDED
    if channel.pages and not is_acknowledged(message.acknowledged_at, now):
        return "its alert is no longer acknowledged"
    if (attempted := _attempted(firings)) is None:
        return None
    # A failed attempt may still have opened an incident, so a pager is told anyway.
    has_alert = any(channel.pages or one.state is DeliveryState.DELIVERED for one in attempted)
    return None if has_alert else _NEVER_SENT


def _why_resolve_is_unneeded(channel: Channel, firings: list[_Sibling]) -> str | None:
    if (attempted := _attempted(firings)) is None:
        return None
    if not attempted:
        return _NEVER_SENT
    if channel.pages and all(one.summary for one in attempted):
        return "its alert was paged in a summary, which closes with its last alert"
    return None


def _attempted(firings: list[_Sibling]) -> list[_Sibling] | None:
    """None if one is still to be sent, or none is on record, as when a rule chose the resolve."""
    is_on_record = any(one.kind is DeliveryKind.FIRED for one in firings)
    if not is_on_record or any(one.state is DeliveryState.PENDING for one in firings):
        return None
    return [one for one in firings if one.was_attempted]


def _is_superseded(copy: Message, history: _History) -> bool:
    """Whether this recipient has already received a later message about the alert."""
    later = [one for one in history.siblings if one.event_id > (copy.event_id or 0)]
    refused = {one.event_id for one in later if one.recipient == copy.recipient}
    return any(
        not one.recipient and one.state is DeliveryState.DELIVERED and one.event_id not in refused
        for one in later
    )


def _read_histories(tx: Transaction, config: Config, messages: Sequence[Message]) -> list[_History]:
    if not messages:
        return []
    rows = [
        {
            "id": one.id,
            "alert_id": one.alert_id,
            "channel": one.channel,
            "is_read": config.channels[one.channel].is_read_by_people or one.person is not None,
        }
        for one in messages
    ]
    found = tx.execute_sql(_READ_HISTORIES, {"rows": msgspec.json.encode(rows).decode()})
    return _decode_histories(found.scalar_one())


def _end(tx: Transaction, config: Config, endings: list[_Ending], now: datetime) -> None:
    if endings:
        encoded = msgspec.json.encode(endings).decode()
        tx.execute_sql(_END, {"endings": encoded, "revision": config.revision, "now": now})
