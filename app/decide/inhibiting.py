"""Holding an alert back while another, which explains it, fires."""

from collections.abc import Sequence

from app.decide.batch import BatchDecision
from app.decide.model import Input, Receipt
from app.domain.alerts.model import Alert
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Cause, Event, Outcome
from app.domain.policies.inhibition import InhibitionSet
from app.domain.policies.inhibitors import Inhibitor, Inhibitors


def causes_first(config: Config, inputs: Sequence[Input]) -> Sequence[int]:
    """The order in which to decide a batch. A sender lists a cause anywhere among its effects."""
    positions = range(len(inputs))
    if config.inhibitions.is_empty or len(inputs) == 1:
        return positions
    seen, early = set(), set()
    for position, item in enumerate(inputs):
        is_firing = item.cause is Cause.RECEIVED and item.event.status == FIRING
        if is_firing and item.key not in seen and config.inhibitions.keys_as_inhibitor(item.event):
            early.add(position)
        seen.add(item.key)
    return sorted(positions, key=lambda position: position not in early)


def inhibitor_of(batch: BatchDecision, event: Event, alert: Alert) -> Inhibitor | None:
    return find_inhibitor(batch.config.inhibitions, batch.state.holders, event, alert.id)


def find_inhibitor(
    inhibitions: InhibitionSet, holders: Inhibitors, event: Event, alert_id: int
) -> Inhibitor | None:
    if inhibitions.is_empty or not (tokens := inhibitions.keys_as_target(event)):
        return None
    # An alert that inhibits others yields only to one that is free, so that no ring of alerts
    # can keep each other quiet.
    must_be_free = bool(inhibitions.keys_as_inhibitor(event))
    for token, name in tokens.items():
        holder = holders.oldest_other(token, alert_id, must_be_free=must_be_free)
        if holder is not None:
            return Inhibitor(holder, token, name)
    return None


def record_inhibited(
    batch: BatchDecision, item: Input, alert: Alert, inhibitor: Inhibitor
) -> Receipt:
    reason = f"inhibited: alert {inhibitor.alert_id} is firing (inhibition {inhibitor.inhibition})"
    return batch.record(item, Outcome.INHIBITED, reason, alert.id)
