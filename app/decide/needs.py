"""What must be loaded into `State` before a batch can be decided."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from app.decide.firing import is_duplicate
from app.decide.log_lines import log_accounts
from app.decide.model import Input, State
from app.decide.series import prometheus_source_of
from app.decide.watchdog import alarm_about, is_watchdog
from app.domain.config.snapshot import Config
from app.domain.events.model import ANNOUNCING, FIRING, Cause, Event
from app.domain.policies.silence import in_force
from app.domain.rules.guardrails import accounts_of
from app.domain.sources.kinds.log import LogSource


def inhibition_keys_needed(config: Config, inputs: Iterable[Input]) -> set[str]:
    """The inhibition keys to look up: an alert that has one of them may inhibit an input."""
    if config.inhibitions.is_empty:
        return set()
    firings = filter(None, (_as_firing(config, item) for item in inputs))
    return {key for event in firings for key in config.inhibitions.keys_as_target(event)}


def accounts_needed(
    config: Config, state: State, inputs: Sequence[Input], now: datetime
) -> dict[str, int]:
    """The budgets that these inputs may use, each with how many past fires it must include.

    Call it once the alerts are loaded: duplicates need no budget, so no rule is run for them.
    """
    has_guarded_rules = config.rules.has_guarded
    if not has_guarded_rules:
        inputs = [item for item in inputs if item.event.log is not None]
    # One input that changes an alert may change the outcome of the others with its key.
    changing = {item.key for item in inputs if not _is_repeat(config, state, item, now)}
    accounts: dict[str, int] = {}
    for item in inputs:
        if item.key not in changing or item.cause not in ANNOUNCING:
            continue
        if item.event.log is not None and item.cause is Cause.RECEIVED:
            accounts.update(dict.fromkeys(log_accounts(item.event), 1))
        if has_guarded_rules:
            accounts.update(_rule_accounts(config, item, now))
    return accounts


def _rule_accounts(config: Config, item: Input, now: datetime) -> dict[str, int]:
    if is_watchdog(item, config.source(item.event.source)):
        item = alarm_about(item)
    accounts: dict[str, int] = {}
    if not in_force(item.silences(config.silences), now):
        for rule, _ in item.matches(config.rules):
            if rule.is_guarded:
                accounts.update(accounts_of(rule, item.event))
    return accounts


def _is_repeat(config: Config, state: State, item: Input, now: datetime) -> bool:
    """Whether the input is certain to reach no rule, and to open or end no alert."""
    if item.cause is not Cause.RECEIVED:
        return False
    alert, source = state.alerts.get(item.key), config.source(item.event.source)
    if item.event.log is not None:
        is_known = alert is not None or item.key in state.resolutions
        return is_known and isinstance(source, LogSource)
    if is_watchdog(item, source):
        return alert is None and item.event.status == FIRING
    if item.event.status != FIRING:
        return alert is None
    return alert is not None and is_duplicate(config, item.event, alert, source, now)


def _as_firing(config: Config, item: Input) -> Event | None:
    """The firing event that the input is, or may turn into."""
    if is_watchdog(item, config.source(item.event.source)):
        return alarm_about(item).event
    if item.event.status == FIRING:
        return item.event
    # The status of a Prometheus alert is known only once its earlier posts are loaded.
    return replace(item.event, status=FIRING) if prometheus_source_of(config, item) else None
