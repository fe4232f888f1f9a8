"""The pure core. It reads no clock and no database, so the same inputs give the same result."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from app.decide import follow_ups, watchdog
from app.decide.batch import BatchDecision
from app.decide.firing import decide_firing, decide_stale_firing_again
from app.decide.inhibiting import causes_first
from app.decide.log_lines import decide_log_line, log_accounts
from app.decide.model import Changes, Input, Receipt, State
from app.decide.resolving import decide_resolve
from app.decide.series import prometheus_source_of, read_series
from app.domain.alerts.model import Alert
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, RESOLVED, Cause, Outcome
from app.domain.rules.guardrails import accounts_of
from app.domain.sources.kinds.log import LogSource
from app.domain.sources.model import Source

_FOLLOW_UPS: dict[Cause, Callable[[BatchDecision, Input, Alert], Receipt | None]] = {
    Cause.ACKNOWLEDGED: follow_ups.acknowledge,
    Cause.CLOSED: follow_ups.close,
    Cause.EXPIRED: follow_ups.expire,
    Cause.REVIEWED: follow_ups.review,
    Cause.ESCALATED: follow_ups.escalate,
    Cause.REROUTED: follow_ups.reroute,
    Cause.ENABLED: follow_ups.catch_up,
    Cause.UNSILENCED: follow_ups.remind_after_silence,
}


def decide(config: Config, state: State, inputs: Sequence[Input], now: datetime) -> Changes:
    """Fold the inputs into `state` in order, and return what must be written."""
    batch = BatchDecision(config, state, now)
    inputs = read_series(batch, inputs)
    batch.changes.receipts = [None] * len(inputs)
    for position in causes_first(config, inputs):
        batch.changes.receipts[position] = _decide_one(batch, inputs[position])
        while batch.raised:
            _decide_one(batch, batch.raised.pop(0))
    return batch.changes


def accounts_needed(config: Config, inputs: Iterable[Input]) -> dict[str, int]:
    """The budgets that `state` must hold for these inputs, each with how far back it looks."""
    accounts: dict[str, int] = {}
    for item in inputs:
        if item.event.log is not None:
            accounts.update(dict.fromkeys(log_accounts(item.event), 1))
        if not config.rules.has_guarded:
            continue
        for subject in _possible_subjects(config, item):
            for match in subject.matches(config.rules):
                if match.rule.is_guarded:
                    accounts.update(accounts_of(match.rule, subject.event))
    return accounts


def inhibition_keys_needed(config: Config, inputs: Iterable[Input]) -> set[str]:
    """The inhibitions' tokens whose holders `state` must know for these inputs."""
    if config.inhibitions.is_empty:
        return set()
    events = (one.event for item in inputs for one in _possible_subjects(config, item))
    firings = (event for event in events if event.status == FIRING)
    return {token for event in firings for token in config.inhibitions.keys_as_target(event)}


def _possible_subjects(config: Config, item: Input) -> list[Input]:
    """What the rules and inhibitions may be asked about."""
    if watchdog.is_watchdog(item, config.source(item.event.source)):
        return [watchdog.alarm_about(item)]
    if prometheus_source_of(config, item) is None:
        return [item]
    # Its status is certain only once its earlier posts have been loaded.
    opposite = replace(item.event, status=RESOLVED if item.event.status == FIRING else FIRING)
    return [item, Input(item.cause, item.key, opposite, item.body)]


def _decide_one(batch: BatchDecision, item: Input) -> Receipt | None:
    batch.event = item.event
    source = batch.config.source(item.event.source)
    if item.cause is Cause.RECEIVED:
        return _decide_received(batch, item, source)
    if item.cause is Cause.OVERDUE:
        return decide_firing(batch, item, source) if watchdog.trip(batch, item, source) else None
    if item.cause is Cause.REFUSED:
        return batch.record(item, Outcome.REFUSED, item.event.summary)
    if item.cause is Cause.REVIEWED and item.alert_id is None:
        return decide_stale_firing_again(batch, item, source)
    if item.cause is Cause.MEASURED:
        follow_ups.take_reading(batch, item)
        return None
    alert = batch.state.alerts.get(item.key)
    if alert is None or alert.id != item.alert_id:
        return None
    return _FOLLOW_UPS[item.cause](batch, item, alert)


def _decide_received(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    if item.event.log is not None and isinstance(source, LogSource):
        return decide_log_line(batch, item, item.event.log, source)
    if watchdog.is_watchdog(item, source):
        return watchdog.decide_watchdog(batch, item, source)
    if item.event.status == FIRING:
        return decide_firing(batch, item, source)
    return decide_resolve(batch, item, source)
