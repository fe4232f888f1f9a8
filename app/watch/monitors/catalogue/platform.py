"""Monitors of the platform. They all look at one snapshot, read once in each run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from app.domain.events.severity import CRITICAL
from app.domain.watches.monitor import Monitor, Observation, Reading, not_configured, unavailable
from app.watch.monitors.facts import in_words
from app.watch.monitors.platform.model import Snapshot
from app.watch.monitors.platform.restarts import RestartHistory

_NO_PLATFORM = not_configured("Set TOCSIN_PLATFORM to kubernetes or incus.")


@dataclass(frozen=True)
class PlatformFacts:
    now: datetime
    restarts: RestartHistory
    snapshot: Snapshot | None = None
    error: str | None = None


Look = Callable[[Snapshot, PlatformFacts], Iterable[Observation]]


def reachability(facts: PlatformFacts) -> Reading:
    if facts.error is not None:
        return Reading([Observation("platform", 1, f"The platform cannot be read: {facts.error}")])
    return _NO_PLATFORM if facts.snapshot is None else Reading()


def _of_snapshot(look: Look) -> Callable[[PlatformFacts], Reading]:
    def read(facts: PlatformFacts) -> Reading:
        if facts.snapshot is None:
            return _NO_PLATFORM if facts.error is None else unavailable(facts.error)
        return Reading(list(look(facts.snapshot, facts)))

    return read


@_of_snapshot
def offline_members(snapshot: Snapshot, _: PlatformFacts) -> Iterable[Observation]:
    for member in snapshot.members:
        if not member.is_online:
            yield Observation(member.name, 1, f"{member.name} is offline: {member.detail}")


@_of_snapshot
def unhealthy_replicas(snapshot: Snapshot, _: PlatformFacts) -> Iterable[Observation]:
    for one in snapshot.applications:
        summary = f"{one.unhealthy} of the {one.wanted} replicas of {one.name} are not healthy."
        yield Observation(one.name, one.unhealthy, summary)


@_of_snapshot
def degraded_applications(snapshot: Snapshot, _: PlatformFacts) -> Iterable[Observation]:
    for one in snapshot.applications:
        if one.wanted:
            summary = f"{one.name} has only {one.healthy} of its {one.wanted} replicas."
            yield Observation(one.name, round(100 * one.unhealthy / one.wanted, 1), summary)


@_of_snapshot
def repeating_restarts(_: Snapshot, facts: PlatformFacts) -> Iterable[Observation]:
    for name, history in facts.restarts.items():
        if count := len(history.times):
            yield Observation(name, count, f"{name} restarted {count} times in the last hour.")


@_of_snapshot
def overdue_backups(snapshot: Snapshot, facts: PlatformFacts) -> Iterable[Observation]:
    for volume in snapshot.volumes:
        if volume.backup_due_at is not None:
            lateness = round((facts.now - volume.backup_due_at).total_seconds())
            summary = f"The backup of {volume.name} is {in_words(max(lateness, 0))} overdue."
            yield Observation(volume.name, lateness, summary)


@_of_snapshot
def _backup_failures(snapshot: Snapshot, _: PlatformFacts) -> Iterable[Observation]:
    for volume in snapshot.volumes:
        if volume.backup_error is not None:
            summary = f"The latest backup of {volume.name} failed: {volume.backup_error}"
            yield Observation(volume.name, 1, summary)


def failed_backups(facts: PlatformFacts) -> Reading:
    if facts.snapshot is not None and not facts.snapshot.records_failed_backups:
        return not_configured("This platform keeps no record of them. They show as overdue.")
    return _backup_failures(facts)


def _minutes(count: int) -> timedelta:
    return timedelta(minutes=count)


MONITORS = [
    Monitor(
        "platform-unreachable",
        "The platform's API cannot be read.",
        reachability,
        "platforms",
        threshold=1,
        duration=_minutes(2),
        severity=CRITICAL,
    ),
    Monitor(
        "member-offline",
        "A node or cluster member is offline.",
        offline_members,
        "members",
        threshold=1,
        duration=_minutes(2),
        severity=CRITICAL,
    ),
    Monitor(
        "replicas-unhealthy",
        "Some of an application's replicas are not healthy.",
        unhealthy_replicas,
        "replicas",
        threshold=1,
        duration=_minutes(10),
    ),
    Monitor(
        "application-degraded",
        "An application is missing a large share of its replicas.",
        degraded_applications,
        "percent",
        threshold=50,
        duration=_minutes(5),
        severity=CRITICAL,
    ),
    Monitor(
        "restarts-repeating",
        "A pod or instance restarted again and again in the last hour.",
        repeating_restarts,
        "restarts",
        threshold=3,
    ),
    Monitor(
        "volume-backup-failed",
        "A volume's latest snapshot failed.",
        failed_backups,
        "snapshots",
        threshold=1,
        duration=_minutes(5),
    ),
    Monitor(
        "volume-backup-overdue",
        "A volume's snapshot is later than its schedule says.",
        overdue_backups,
        "seconds",
        threshold=3600,
    ),
]
