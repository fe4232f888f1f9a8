"""Inhibition: an alert is not sent while another alert, its likely cause, is firing."""

from collections.abc import Sequence

from app.decide.batch import BatchDecision
from app.decide.model import Input, Receipt
from app.domain.alerts.model import Alert
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Cause, Event, Outcome
from app.domain.policies.inhibitors import Inhibitor


def inhibitors_first(config: Config, inputs: Sequence[Input]) -> Sequence[int]:
    """The order in which to decide a batch. A sender may list an inhibitor after its targets."""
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
    return batch.state.inhibitors.find(batch.config.inhibitions, event, alert.id)


def record_inhibited(
    batch: BatchDecision, item: Input, alert: Alert, inhibitor: Inhibitor
) -> Receipt:
    return batch.record(item, Outcome.INHIBITED, inhibitor.reason, alert.id)
