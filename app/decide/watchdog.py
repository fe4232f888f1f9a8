"""A source's watchdog is an alert that always fires. Tocsin raises an alarm when it stops."""

import msgspec

from app.decide.batch import BatchDecision
from app.decide.model import Input, Receipt, input_of
from app.decide.resends import may_go_unrecorded
from app.decide.resolving import record_ending, remember_resolve
from app.domain.alerts import episodes
from app.domain.alerts.model import Ending, Watchdog
from app.domain.events.model import FIRING, Cause, Event, Outcome
from app.domain.events.severity import CRITICAL
from app.domain.sources.model import Source


def is_watchdog(item: Input, source: Source) -> bool:
    return item.event.name == source.watchdog and item.cause is Cause.RECEIVED


def alarm_about(item: Input) -> Input:
    """The alert that this watchdog raises when it stops. It shares the watchdog's key."""
    watchdog = item.event
    name = _alarm_name(watchdog.name)
    alarm = Event(
        source=watchdog.source,
        kind="watchdog",
        name=name,
        status=FIRING,
        severity=CRITICAL,
        host=watchdog.host,
        instance=watchdog.instance,
        fingerprint=watchdog.fingerprint,
        summary=f"{watchdog.name} stopped arriving from {watchdog.source}. Its alerts may be lost.",
        labels={**watchdog.labels, "alertname": name, "severity": CRITICAL},
        url=watchdog.url,
    )
    return input_of(Cause.OVERDUE, item.key, alarm)


def decide_watchdog(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    if item.event.status == FIRING:
        return _arrived(batch, item, source)
    return _resolved(batch, item, source)


def trip(batch: BatchDecision, alarm: Input, source: Source) -> bool:
    """Disarm a watchdog whose time has come. Returns whether its alarm should fire."""
    watchdog = batch.state.watchdogs.get(alarm.key)
    if watchdog is None or watchdog.due_at is None or batch.now < watchdog.due_at:
        return False
    watchdog.due_at = None
    watchdog.alarm = msgspec.Raw(alarm.body)
    batch.changes.watchdogs[alarm.key] = watchdog
    # The source may have been deleted, or given another watchdog, since this one was armed.
    return source.watchdog is not None and alarm.event.name == _alarm_name(source.watchdog)


def _arrived(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    now = batch.now
    watchdog = batch.state.watchdogs.get(item.key)
    is_armed = watchdog is not None and watchdog.due_at is not None
    if watchdog is None or not is_armed:
        watchdog = Watchdog(
            key=item.key, source=source.name, armed_at=now, seen_at=now, anchor_id=0, anchor_at=now
        )
    ends_at = item.event.valid_until or item.event.ends_at
    watchdog.due_at = ends_at if ends_at and ends_at > now else now + source.watchdog_timeout
    watchdog.seen_at = now
    watchdog.alarm = msgspec.Raw(alarm_about(item).body)
    batch.state.watchdogs[item.key] = batch.changes.watchdogs[item.key] = watchdog

    is_in_window = now - watchdog.anchor_at < source.dedup_window
    # A watchdog has no open alert, so the monitor of senders' clocks needs its events.
    shows_wrong_clock = item.event.valid_until is not None or (item.event.starts_at or now) > now
    if is_armed and may_go_unrecorded(item, source) and not shows_wrong_clock:
        return Receipt(watchdog.anchor_id, Outcome.DUPLICATE if is_in_window else Outcome.RECORDED)
    if is_armed and is_in_window:
        return batch.record_duplicate(item, source, watchdog.anchor_id, None)
    watchdog.anchor_id, watchdog.anchor_at = batch.event_id, now
    if alarm := batch.state.alerts.get(item.key):
        channels = batch.end(alarm, Ending.RESOLVED, now)
        return record_ending(batch, item, alarm.id, "the watchdog is back", channels)
    return batch.record(item, Outcome.RECORDED, "the watchdog arrived, so nothing is sent")


def _resolved(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    watchdog = batch.state.watchdogs.get(item.key)
    last = batch.state.resolutions.get(item.key)
    # Prometheus repeats a resolve for 15 minutes, even while another replica is firing.
    if last is not None and episodes.is_same_resolve(item.event, last):
        return batch.record_duplicate(item, source, last.anchor_id, None)
    remember_resolve(batch, item, None)
    if watchdog is None or watchdog.due_at is None:
        return batch.record(item, Outcome.RECORDED, "the watchdog resolved, but it was not firing")
    watchdog.due_at = batch.now
    batch.raised.append(alarm_about(item))
    return batch.record(item, Outcome.RECORDED, "the watchdog stopped, so an alert is raised")


def _alarm_name(watchdog: str) -> str:
    return f"{watchdog}Missing"
