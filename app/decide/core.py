"""Decides what a batch of inputs causes. The same inputs always give the same result.

It uses no clock and no database: the caller loads `State` first (see `needs.py`), and writes
the `Changes` afterwards.
"""

from collections.abc import Sequence
from datetime import datetime

from app.decide import flapping, follow_ups, holding, responding, watchdog
from app.decide.batch import BatchDecision, FollowUp
from app.decide.firing import decide_firing, decide_stale_firing_again
from app.decide.inhibiting import inhibitors_first
from app.decide.log_lines import decide_log_line
from app.decide.model import Changes, Input, Receipt, State
from app.decide.resolving import decide_resolve
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Cause, Outcome
from app.domain.sources.kinds.log import LogSource
from app.domain.sources.model import Source

_FOLLOW_UPS: dict[Cause, FollowUp] = {
    Cause.ACKNOWLEDGED: responding.acknowledge,
    Cause.UNACKNOWLEDGED: responding.unacknowledge,
    Cause.CLOSED: responding.close,
    Cause.EXPIRED: follow_ups.expire,
    Cause.REVIEWED: follow_ups.review,
    Cause.ESCALATED: follow_ups.escalate,
    Cause.UNREACHED: follow_ups.move_on,
    Cause.REPLANNED: follow_ups.replan,
    Cause.REROUTED: follow_ups.reroute,
    Cause.ENABLED: follow_ups.catch_up,
    Cause.UNSILENCED: follow_ups.remind_after_silence,
    Cause.SETTLED: flapping.settle,
    Cause.STEP_ENDED: holding.take_run_news,
    Cause.RELEASED: holding.release,
}
# To a person, the flaps of a condition are one alert. These apply to the latest of them.
_FOR_ANY_FLAP = (
    Cause.ACKNOWLEDGED,
    Cause.UNACKNOWLEDGED,
    Cause.CLOSED,
    Cause.REROUTED,
    Cause.UNREACHED,
    Cause.SETTLED,
)


def decide(config: Config, state: State, inputs: Sequence[Input], now: datetime) -> Changes:
    """Apply the inputs to `state` in order, and return what must be written."""
    batch = BatchDecision(config, state, now)
    batch.changes.receipts = [None] * len(inputs)
    for position in inhibitors_first(config, inputs):
        batch.changes.receipts[position] = holding.decide_with_holds(
            batch, inputs[position], _decide_one
        )
        while batch.raised:
            holding.decide_with_holds(batch, batch.raised.pop(0), _decide_one)
    return batch.changes


def _decide_one(batch: BatchDecision, item: Input) -> Receipt | None:
    batch.event = item.event
    source = batch.config.source(item.event.source)
    if item.cause is Cause.RECEIVED:
        return _decide_received(batch, item, source)
    if item.cause is Cause.OVERDUE:
        return decide_firing(batch, item, source) if watchdog.trip(batch, item, source) else None
    if item.cause is Cause.REFUSED:
        return batch.record(item, Outcome.REFUSED, item.event.summary)
    if item.cause is Cause.IGNORED:
        return batch.record(item, Outcome.RECORDED, item.event.summary)
    if item.cause is Cause.REVIEWED and item.alert_id is None:
        return decide_stale_firing_again(batch, item, source)
    if item.cause is Cause.MEASURED:
        follow_ups.take_reading(batch, item)
        return None
    return _follow_up(batch, item)


def _follow_up(batch: BatchDecision, item: Input) -> Receipt | None:
    alert, flaps = batch.state.alerts.get(item.key), batch.state.flaps.get(item.key)
    follow_up = _FOLLOW_UPS[item.cause]
    if flaps is not None and item.cause in _FOR_ANY_FLAP and flaps.includes(item.alert_id):
        if alert is None:
            return flapping.follow_up_between_flaps(batch, item, flaps, follow_up)
    elif alert is None or alert.id != item.alert_id:
        return None
    return follow_up(batch, item, alert)


def _decide_received(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    if item.event.log is not None and isinstance(source, LogSource):
        return decide_log_line(batch, item, item.event.log, source)
    if watchdog.is_watchdog(item, source):
        return watchdog.decide_watchdog(batch, item, source)
    if item.event.status == FIRING:
        return decide_firing(batch, item, source)
    return decide_resolve(batch, item, source)
