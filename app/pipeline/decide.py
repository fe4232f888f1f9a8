"""The pure core. It reads no clock and no database, so the same inputs give the same result."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from app.alerts.model import Alert
from app.config.snapshot import Config
from app.events.model import FIRING, Cause, Outcome
from app.pipeline import follow_ups, watchdog
from app.pipeline.firing import decide_firing
from app.pipeline.fold import Fold
from app.pipeline.inhibiting import causes_first
from app.pipeline.log_lines import decide_log_line, log_accounts
from app.pipeline.model import Changes, Input, Receipt, State
from app.pipeline.resolving import decide_resolve
from app.rules.guardrails import accounts_of
from app.sources.kinds.log import LogSource

_FOLLOW_UPS: dict[Cause, Callable[[Fold, Input, Alert], Receipt | None]] = {
    Cause.ACKNOWLEDGED: follow_ups.acknowledge,
    Cause.CLOSED: follow_ups.close,
    Cause.EXPIRED: follow_ups.expire,
    Cause.REVIEWED: follow_ups.review,
    Cause.ESCALATED: follow_ups.escalate,
    Cause.REROUTED: follow_ups.reroute,
    Cause.UNSILENCED: follow_ups.remind_after_silence,
}


def decide(config: Config, state: State, inputs: Sequence[Input], now: datetime) -> Changes:
    """Fold the inputs into `state` in order, and return what must be written."""
    fold = Fold(config, state, now)
    fold.changes.receipts = [None] * len(inputs)
    for position in causes_first(config, inputs):
        fold.changes.receipts[position] = _decide_one(fold, inputs[position])
        while fold.raised:
            _decide_one(fold, fold.raised.pop(0))
    return fold.changes


def accounts_needed(config: Config, inputs: Iterable[Input]) -> dict[str, int]:
    """The budgets that `state` must hold for these inputs, each with how far back it looks."""
    accounts: dict[str, int] = {}
    for item in inputs:
        if item.event.log is not None:
            accounts.update(dict.fromkeys(log_accounts(item.event), 1))
        if not config.rules.has_guarded:
            continue
        subject = _subject_of(config, item)
        for match in subject.matches(config.rules):
            if match.rule.is_guarded:
                accounts.update(accounts_of(match.rule, subject.event))
    return accounts


def tokens_needed(config: Config, inputs: Iterable[Input]) -> set[str]:
    """The inhibitions' tokens whose holders `state` must know for these inputs."""
    if config.inhibitions.is_empty:
        return set()
    subjects = (_subject_of(config, item).event for item in inputs)
    return {token for event in subjects for token in config.inhibitions.tokens_over(event)}


def _subject_of(config: Config, item: Input) -> Input:
    is_watchdog = watchdog.is_watchdog(item, config.source(item.event.source))
    return watchdog.alarm_about(item) if is_watchdog else item


def _decide_one(fold: Fold, item: Input) -> Receipt | None:
    fold.event = item.event
    source = fold.config.source(item.event.source)
    if item.cause is Cause.RECEIVED:
        if item.event.log is not None and isinstance(source, LogSource):
            return decide_log_line(fold, item, item.event.log, source)
        if watchdog.is_watchdog(item, source):
            return watchdog.decide_watchdog(fold, item, source)
        if item.event.status == FIRING:
            return decide_firing(fold, item, source)
        return decide_resolve(fold, item, source)
    if item.cause is Cause.OVERDUE:
        return decide_firing(fold, item, source) if watchdog.trip(fold, item, source) else None
    if item.cause is Cause.REFUSED:
        return fold.record(item, Outcome.REFUSED, item.event.summary)
    alert = fold.state.alerts.get(item.key)
    if alert is None or alert.id != item.alert_id:
        return None
    return _FOLLOW_UPS[item.cause](fold, item, alert)
