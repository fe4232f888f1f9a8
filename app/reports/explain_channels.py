"""Why each channel was, or was not, notified of an event."""

from collections.abc import Sequence
from typing import TypedDict

import msgspec

from app.base.durations import format_duration
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.events.model import ANNOUNCING, FIRING, Cause, Event, Outcome
from app.domain.expressions.conditions import result_of
from app.domain.rules.decision import Decision, rule_that_chose
from app.reports.explain_conditions import ConditionResult, conditions_of, first_failure
from app.store.delivery_status import (
    DeliveryStatusRow,
    DeliveryView,
    Status,
    announcements,
    present_delivery,
)
from app.store.rows import DeliveryRow, StoredEventRow

_SUPPRESSED = (
    Outcome.REFUSED,
    Outcome.STALE,
    Outcome.SILENCED,
    Outcome.INHIBITED,
    Outcome.DUPLICATE,
)


class ChannelExplanation(TypedDict):
    channel: str
    sent: bool
    status: Status | None
    reason: str
    conditions: list[ConditionResult]
    delivery: DeliveryView | None


def explain_channels(
    config: Config,
    row: StoredEventRow,
    event: Event,
    event_reason: str,
    deliveries: Sequence[DeliveryStatusRow],
) -> list[ChannelExplanation]:
    """`deliveries` are all of the alert's, oldest first."""
    to_everyone = [one for one in deliveries if not one.recipient]
    caused = {one.channel: one for one in to_everyone if one.event_id == row.id}
    earlier = announcements([one for one in to_everyone if (one.event_id or 0) < row.id])
    announced = {one.channel: one for one in earlier}
    explained: list[ChannelExplanation] = []
    for name, channel in sorted(config.channels.items()):
        conditions = conditions_of(channel.compiled, event)
        if (delivery := caused.get(name)) is not None:
            reason = _why_chosen(config, channel, row, event, delivery) + _grouping(
                channel, delivery
            )
        elif name in announced and event.status == FIRING and row.decisions is not None:
            delivery = announced[name]
            reason = f"event {delivery.event_id} already chose it for this alert"
        else:
            reason = _why_not_chosen(config, channel, row, event, event_reason, conditions)
        shown = None if delivery is None else present_delivery(delivery)
        explained.append(
            {
                "channel": name,
                "sent": shown is not None and shown["status"] is Status.DELIVERED,
                "status": shown["status"] if shown else None,
                "reason": reason,
                "conditions": conditions,
                "delivery": shown,
            }
        )
    return explained


def _why_chosen(
    config: Config, channel: Channel, row: StoredEventRow, event: Event, delivery: DeliveryRow
) -> str:
    if delivery.note is not None:
        return delivery.note
    if row.cause == Cause.ESCALATED:
        return "a reminder was due"
    if rule := _rule_that_chose(config, channel, row):
        return f"rule {rule} sends to it"
    if delivery.kind == "resolved":
        return "it was chosen when the alert fired"
    if event.for_every_channel:
        return "this alert goes to every other channel"
    threshold = f"it receives {channel.min_severity} and above"
    if channel.compiled is None:
        return threshold
    if (result := result_of(channel.compiled, event)) is True:
        return f"{threshold}, and its condition is true"
    error = result and result.reason
    return f"{threshold}, and its condition had an error, which counts as true ({error})"


def _why_not_chosen(
    config: Config,
    channel: Channel,
    row: StoredEventRow,
    event: Event,
    event_reason: str,
    conditions: list[ConditionResult],
) -> str:
    if not channel.enabled:
        return "it is turned off"
    if event.excluded_channel == channel.name:
        return "the alert is about this channel"
    if row.outcome in _SUPPRESSED or row.cause not in ANNOUNCING:
        return f"there was nothing to send: {event_reason}"
    if event.status != FIRING:
        return "it was not chosen when the alert fired"
    if row.decisions is None:
        return f"there was nothing to send: {event_reason}"
    if channel.name in config.router.matching_channels(event) or _rule_that_chose(
        config, channel, row
    ):
        return "it was already chosen for this alert"
    if event.rules_only or channel.min_severity is None:
        return "only a rule could choose it, and none did"
    if not channel.accepts_severity(event.severity):
        return f"it receives only {channel.min_severity} and above"
    return f"its condition is {first_failure(conditions) or 'false'}"


def _rule_that_chose(config: Config, channel: Channel, row: StoredEventRow) -> str | None:
    decisions = msgspec.convert(row.decisions or [], list[Decision])
    return rule_that_chose(channel.name, decisions, config.items_of("rule"))


def _grouping(channel: Channel, delivery: DeliveryRow) -> str:
    if delivery.group_key is None or delivery.is_summarised or channel.group_by is None:
        return ""
    by = f" by {', '.join(channel.group_by)}" if channel.group_by else ""
    if delivery.group_size is not None:
        return f"; grouped{by}, in a message of {delivery.group_size}"
    return f"; grouped{by}, with a group wait of {format_duration(channel.group_wait)}"
