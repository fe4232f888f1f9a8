"""Flapping: a condition that keeps firing and resolving.

Each flap is an alert of its own, and a webhook gets them all. A channel that people read sees one
long alert instead: it begins with the third firing, and ends when the condition stays resolved.

A severity that keeps falling and rising flaps too. Each return to its peak counts as a firing.
"""

import re
from datetime import datetime, timedelta

import msgspec

from app.base.clock import format_moment
from app.domain.alerts.model import Alert, Peak
from app.domain.events.severity import RANK

FIRINGS_TO_FLAP = 3
FLAP_WINDOW = timedelta(minutes=30)
# A flapping condition has settled once it stays resolved, or stays firing, for this long.
SETTLES_AFTER = timedelta(minutes=10)

FLAPPING_NOTE = (
    "Flapping: it fired or rose in severity 3 times in 30 minutes. You will hear again if it gets"
    " worse, or if its state does not change for 10 minutes."
)
STEADY_NOTE = "Still firing: it has now lasted 10 minutes without a break."

_QUIET_CHANNELS = re.compile(r"so (?:nothing new goes to|the resolve for) ([\w.-]+(?:, [\w.-]+)*)")


class FlapState(msgspec.Struct, kw_only=True, gc=False):
    """What a key's recent alerts leave for its next one."""

    key: str
    # When the last two alerts that have ended fired, and when the last one ended.
    firings: list[datetime] = []
    ended_at: datetime
    # Their escalation and reminder timers.
    clocks: dict[str, datetime] | None = None
    # The rest is set only while the condition flaps. These are its first and its latest alert.
    flap_id: int | None = None
    alert_id: int | None = None
    settles_at: datetime | None = None
    # The channels that are still waiting for a resolve.
    held_channels: list[str] = []
    # The latest alert, if it has ended.
    ended_alert: Alert | None = None

    def includes(self, alert_id: int | None) -> bool:
        """Whether that alert of this key belongs to the flapping that is going on."""
        return self.flap_id is not None and alert_id is not None and alert_id >= self.flap_id

    def is_due(self, now: datetime) -> bool:
        return self.settles_at is not None and self.settles_at <= now

    def note_firing(self, alert: Alert) -> bool:
        """Call with each new alert. Returns whether it is a flap."""
        now, earlier = alert.fired_at, self.firings
        window_ends_at = earlier[0] + FLAP_WINDOW if len(earlier) == FIRINGS_TO_FLAP - 1 else None
        if self.flap_id is None and (window_ends_at is None or now >= window_ends_at):
            return False
        self.note_flap(alert, now, at_least_until=window_ends_at)
        if self.ended_alert is not None:
            self._hand_over(self.ended_alert, alert)
        elif now - self.ended_at < SETTLES_AFTER:
            alert.clocks = self.clocks
        self.ended_alert = self.clocks = None
        return True

    def note_flap(self, alert: Alert, now: datetime, at_least_until: datetime | None) -> None:
        self.flap_id = alert.flap_id = self.flap_id or alert.id
        self.alert_id, self.settles_at = alert.id, now + SETTLES_AFTER
        alert.flapping_until = max(self.settles_at, at_least_until or now)

    def hold(self, alert: Alert, channels: list[str], now: datetime) -> None:
        """Call when a flapping alert ends, with the channels whose resolve must wait."""
        self._count(alert, now)
        self.clocks, self.ended_alert, self.held_channels = alert.clocks, alert, channels
        self.settles_at = now + SETTLES_AFTER

    def note_ending(self, alert: Alert, now: datetime) -> None:
        """Call when any other alert ends."""
        # If this turns out to be flapping, its escalation counts from the first firing.
        follows_closely = alert.fired_at - self.ended_at < SETTLES_AFTER
        clocks = {**(alert.clocks or {}), **(self.clocks or {} if follows_closely else {})}
        self.stop()
        self.clocks = clocks if clocks and alert.acknowledged_at is None else None
        self._count(alert, now)

    def stop(self) -> None:
        """The flapping is over, and no channel waits for a resolve."""
        self.flap_id = self.alert_id = self.settles_at = self.ended_alert = self.clocks = None
        self.held_channels = []

    def forget(self) -> None:
        """Stop, and count firings from zero."""
        self.stop()
        self.firings = []

    def _count(self, alert: Alert, now: datetime) -> None:
        self.firings = [*self.firings, alert.fired_at][1 - FIRINGS_TO_FLAP :]
        self.ended_at = now

    def _hand_over(self, old: Alert, new: Alert) -> None:
        before, rank, now = RANK[old.severity], RANK[new.severity], new.fired_at
        new.peak = peak_after(old.peak, before, rank, now)
        is_known = keeps_returning(old.peak, now) and keeps_returning(new.peak, now)
        for name, sent in old.notified_rank_by_channel.items():
            if name in self.held_channels:
                new.notified_rank_by_channel[name] = sent if is_known else min(sent, before, rank)
        new.groups, new.paging = old.groups, old.paging
        if old.acknowledged_at is not None and rank > before and not is_known:
            # As within one alert, a rise ends the acknowledgement and starts the timers again.
            return
        new.clocks = self.clocks
        new.acknowledged_at, new.acknowledged_by = old.acknowledged_at, old.acknowledged_by
        new.acknowledged_note = old.acknowledged_note


def is_flapping(flapping_until: datetime | None, now: datetime) -> bool:
    return flapping_until is not None and now < flapping_until


def peak_after(peak: Peak | None, before: int, rank: int, now: datetime) -> Peak | None:
    """An alert's peak once its severity has gone from the rank `before` to `rank`."""
    if rank == before:
        return peak
    is_forgotten = peak is not None and before < peak.rank and now - peak.changed_at >= FLAP_WINDOW
    if peak is None or is_forgotten or rank > peak.rank:
        return Peak(before, [now], now) if rank < before else None
    if peak.rank not in (before, rank):
        return peak
    reached_at, flaps = peak.reached_at, keeps_returning(peak, now)
    if rank == peak.rank:
        reached_at = [*reached_at, now][-FIRINGS_TO_FLAP:]
        flaps |= len(reached_at) == FIRINGS_TO_FLAP and now - reached_at[0] < FLAP_WINDOW
    return Peak(peak.rank, reached_at, now, now + SETTLES_AFTER if flaps else None)


def keeps_returning(peak: Peak | None, now: datetime) -> bool:
    return peak is not None and is_flapping(peak.flapping_until, now)


def returned_to_peak_at(alert: Alert) -> datetime | None:
    """None unless it is at its peak now."""
    peak = alert.peak
    return peak.changed_at if peak is not None and peak.rank == RANK[alert.severity] else None


def has_inherited_acknowledgement(alert: Alert) -> bool:
    """Whether a person acknowledged an earlier flap, and not this one."""
    if alert.acknowledged_at is None:
        return False
    if (returned_at := returned_to_peak_at(alert)) and alert.acknowledged_at < returned_at:
        return True
    return alert.first_acknowledged_at is None


def describe_quiet_firing(channels: list[str]) -> str:
    return f"so nothing new goes to {', '.join(channels)}"


def describe_held_resolve(channels: list[str], until: datetime, now: datetime) -> str:
    return f"so the resolve for {', '.join(channels)} is held until {format_moment(until, now)}"


def kept_quiet_in(reason: str) -> list[str]:
    """The channels that a stored reason names in one of the two phrases above."""
    match = _QUIET_CHANNELS.search(reason)
    return match[1].split(", ") if match else []
