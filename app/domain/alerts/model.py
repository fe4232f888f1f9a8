"""What the pipeline remembers about a dedup key."""

from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from app.domain.alerts.holding import OPEN_AFTER_HOLD, Evidence, PageHold
from app.domain.alerts.paging import Paging

ACKNOWLEDGEMENT_LASTS = timedelta(hours=24)
ONE_SHOT_LASTS = timedelta(hours=24)
# For a sender that resends, when an alert has no end time. Alertmanager assumes the same.
RESENT_ALERT_LASTS = timedelta(minutes=5)

# A rank below every severity: the channel has not been sent this occurrence of the alert.
NOT_NOTIFIED = -1


class Ending(StrEnum):
    RESOLVED = "resolved"
    CLOSED = "closed"
    EXPIRED = "expired"
    # A later episode began, so this one's resolve was lost.
    SUPERSEDED = "superseded"


class Peak(msgspec.Struct, frozen=True, gc=False):
    """A severity that an alert has fallen from, and may return to."""

    rank: int
    # The last few times that it was there.
    reached_at: list[datetime]
    # When it last left that severity, or returned to it.
    changed_at: datetime
    # Set if it keeps returning.
    flapping_until: datetime | None = None


class Alert(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One episode of a condition. Its id is that of the event which opened it.

    Where a field has a `name`, that is its column.
    """

    id: int
    key: str
    source: str
    name: str
    host: str
    severity: str
    state: str
    # The event's JSON. Never loaded. Set only when a later event replaces the first one.
    body: msgspec.Raw | None = None
    # What a search looks at. Never loaded, and set whenever the event is new.
    search_fields: str | None = None
    search_words: str | None = None
    digest: int
    started_at: datetime
    sender_started_at: datetime | None
    fired_at: datetime
    last_seen_at: datetime
    repeats: int
    # The event of its last recorded decision, and for Prometheus a digest of the last finding.
    anchor_id: int | None = None
    decision_digest: int | None = None
    # When the current dedup window began.
    anchor_at: datetime | None = None
    expires_at: datetime | None = None
    # It was held back. Decide it again at this time, or when the configuration changes.
    recheck_at: datetime | None = msgspec.field(name="owed_at", default=None)
    recheck_revision: int | None = msgspec.field(name="owed_revision", default=None)
    # For each channel, the rank of the severity that it was last sent.
    notified_rank_by_channel: dict[str, int] = msgspec.field(name="told")
    # For each rule that acted on it, the rank of the severity at that time.
    acted_rank_by_rule: dict[str, int] = msgspec.field(name="acted")
    # For each channel that groups, the group that it is in until the episode ends.
    groups: dict[str, str] | None = None
    # When each escalation began, and when each channel with reminders was last notified.
    clocks: dict[str, datetime] | None = None
    escalate_at: datetime | None = None
    paging: Paging | None = None
    # When its paging last ran out of people to try. None once it is stopped.
    unreached_at: datetime | None = None
    # The alert that inhibits this one, and the inhibition key that they share.
    inhibited_by: int | None = None
    inhibition_token: str | None = None
    acknowledged_at: datetime | None = None
    acknowledged_by: str | None = None
    acknowledged_note: str | None = None
    resolved_at: datetime | None = None
    ending: Ending | None = None
    # The open episode that this one replaced. Its channels wait for this one's resolve.
    supersedes: int | None = None
    # For an alert of a flapping condition: the alert with which the flapping began.
    flap_id: int | None = None
    # If it ends before then, the channels that people read get its resolve later.
    flapping_until: datetime | None = None
    peak: Peak | None = None
    # When a person first acknowledged this very alert. It is never cleared.
    first_acknowledged_at: datetime | None = None
    # What its resolve said, if the sender has separate words for a recovery.
    recovery: str | None = None
    hold: PageHold | None = None
    evidence: list[Evidence] | None = None

    @property
    def open_until(self) -> datetime | None:
        """Its expiry, or later if its pages were held."""
        if self.expires_at is None or self.hold is None or not self.hold.run_ids:
            return self.expires_at
        return max(self.expires_at, self.hold.until + OPEN_AFTER_HOLD)

    def end_acknowledgement(self) -> None:
        """Its timers start from zero when they are next set."""
        self.clocks = self.escalate_at = None
        self.acknowledged_at = self.acknowledged_by = self.acknowledged_note = None
        self.stop_paging()

    def stop_paging(self) -> None:
        self.unreached_at = None
        if self.paging is not None:
            self.paging.stop()


class Resolution(msgspec.Struct, kw_only=True, gc=False):
    """A key's last resolve, or a log alert's close. Kept briefly, to recognise repeats."""

    key: str
    received_at: datetime
    sender_ended_at: datetime | None
    alert_id: int | None
    anchor_id: int
    anchor_at: datetime
    # The latest firing that was held as stale, and when to decide it again.
    stale_event_id: int | None = None
    stale_started_at: datetime | None = None
    recheck_at: datetime | None = None


class Watchdog(msgspec.Struct, kw_only=True, gc=False):
    key: str
    source: str
    armed_at: datetime
    seen_at: datetime
    # None once it has stopped, until it arrives again.
    due_at: datetime | None = None
    anchor_id: int
    anchor_at: datetime
    # The JSON of the event to raise. It is never loaded, and is set before each write.
    alarm: msgspec.Raw | None = None


def alerts_url(public_url: str) -> str:
    return f"{public_url}/alerts"


def alert_url(public_url: str, alert_id: int | None) -> str:
    return public_url if alert_id is None else f"{alerts_url(public_url)}/{alert_id}"


def is_acknowledged(acknowledged_at: datetime | None, now: datetime) -> bool:
    return acknowledged_at is not None and now - acknowledged_at < ACKNOWLEDGEMENT_LASTS
