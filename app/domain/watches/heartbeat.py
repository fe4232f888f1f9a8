"""A heartbeat: how often a ping is expected, and the events that it raises."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any

from marshmallow import ValidationError, validates_schema

from app.base.cron import DEFAULT_TIMEZONE, CronField, TimezoneField, next_by_cron
from app.base.fields import Choice, Duration, ModelSchema, Name, labels_field
from app.domain.events.model import Event
from app.domain.events.severity import CRITICAL, RANK
from app.domain.sources.model import HEARTBEAT_SOURCE
from app.domain.watches.pings import end_of

# How far the clock of a job's host may be ahead.
EARLIEST = timedelta(minutes=1)
# A chat message shows this much of a description.
LONGEST_DESCRIPTION = 600


@dataclass(frozen=True, kw_only=True)
class Heartbeat:
    name: Annotated[str, Name()]
    period: Annotated[
        timedelta | None, Duration("The time between pings. Give this or cron.", "100ms")
    ] = None
    cron: Annotated[str | None, CronField()] = None
    timezone: Annotated[str, TimezoneField()] = DEFAULT_TIMEZONE
    grace: Annotated[
        timedelta, Duration("How late a ping may be, and how long a started run may take.")
    ] = timedelta(minutes=5)
    severity: Annotated[str, Choice(RANK)] = CRITICAL
    labels: Annotated[Mapping[str, str], labels_field()] = field(default_factory=dict)

    def late_after(self, last_ping: datetime) -> datetime:
        if self.period is None:
            return next_by_cron(str(self.cron), self.timezone, last_ping) + self.grace
        return last_ping + self.period + self.grace

    def counted_at(
        self, now: datetime, previous: datetime, started_at: datetime | None = None
    ) -> datetime:
        """The time that a ping counts for: now, or a cron time that it is just too early for.

        `previous` is what the ping before it counted for.
        """
        if self.cron is None:
            return now
        upcoming = next_by_cron(self.cron, self.timezone, now)
        early_by = upcoming - (started_at or now)
        # A retry of an early ping takes nothing away.
        if previous == upcoming:
            return upcoming
        # It must also be in the last quarter of the time between two runs.
        if early_by > EARLIEST or self._has_cron_time(upcoming - 4 * early_by, now):
            return now
        # A run that is still awaited comes first. Otherwise a slow job would pass for the next.
        is_run_awaited = self._has_cron_time(max(previous, now - self.grace), now)
        return now if is_run_awaited else upcoming

    def _has_cron_time(self, after: datetime, until: datetime) -> bool:
        return next_by_cron(str(self.cron), self.timezone, after) <= until

    def event(self, status: str, what_happened: str, output: str = "") -> Event:
        return Event(
            source=HEARTBEAT_SOURCE,
            kind="heartbeat",
            name=self.name,
            status=status,
            severity=self.severity,
            host=self.labels.get("host", ""),
            fingerprint=self.name,
            summary=f"{self.name} {what_happened}.",
            labels={**self.labels, "heartbeat": self.name},
            annotations={"description": end_of(output, LONGEST_DESCRIPTION)} if output else {},
        )


class HeartbeatSchema(ModelSchema):
    model = Heartbeat

    @validates_schema
    def _has_one_timing(self, heartbeat: dict[str, Any], **_: Any) -> None:
        if (heartbeat["period"] is None) == (heartbeat["cron"] is None):
            raise ValidationError("Give either period or cron.", "period")
