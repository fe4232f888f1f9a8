"""Pending, firing, resolved. The same duration applies on the way up and down, so a condition
that flaps does neither."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.sources.model import MONITOR_SOURCE
from app.domain.watches.monitor import Monitor, Observation


@dataclass(frozen=True, slots=True)
class SubjectState:
    """A subject whose condition holds, or did so recently."""

    monitor: str
    subject: str
    since: datetime
    value: float
    summary: str
    # The severity it fired with. None while it is only pending.
    fired_as: str | None = None
    cleared_at: datetime | None = None


def step(
    monitor: Monitor[Any], watch: SubjectState | None, seen: Observation | None, now: datetime
) -> tuple[SubjectState | None, Event | None]:
    """The subject's next state, and the event to raise if it fired or resolved."""
    if monitor.enabled and seen is not None and monitor.holds(seen.value):
        return _while_holding(monitor, watch, seen, now)
    if watch is None or watch.fired_as is None:
        return None, None
    cleared_at = watch.cleared_at or now
    if monitor.enabled and now - cleared_at < monitor.duration:
        return replace(watch, cleared_at=cleared_at), None
    return None, event_about(monitor, watch, RESOLVED)


def latest_reading(monitor: Monitor[Any], watch: SubjectState) -> Event | None:
    """What the subject's open alert should say, if it has one."""
    if watch.fired_as is None:
        return None
    return event_about(replace(monitor, severity=watch.fired_as), watch, FIRING)


def event_about(monitor: Monitor[Any], watch: SubjectState, status: str) -> Event:
    return Event(
        source=MONITOR_SOURCE,
        kind="monitor",
        name=monitor.name,
        status=status,
        severity=monitor.severity,
        instance=watch.subject,
        fingerprint=f"{monitor.name} {watch.subject}",
        summary=watch.summary,
        starts_at=watch.since,
        labels={"monitor": monitor.name, "subject": watch.subject},
        value=watch.value,
        threshold=monitor.threshold,
        excluded_channel=watch.subject if monitor.is_about_channel else None,
        for_every_channel=monitor.is_for_every_channel,
    )


def _while_holding(
    monitor: Monitor[Any], before: SubjectState | None, seen: Observation, now: datetime
) -> tuple[SubjectState, Event | None]:
    since, fired_as = (before.since, before.fired_as) if before else (now, None)
    watch = SubjectState(monitor.name, seen.subject, since, seen.value, seen.summary, fired_as)
    is_due = fired_as is not None or now - since >= monitor.duration
    if not is_due or fired_as == monitor.severity:
        return watch, None
    return replace(watch, fired_as=monitor.severity), event_about(monitor, watch, FIRING)
