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


@dataclass(frozen=True, kw_only=True)
class Heartbeat:
    name: Annotated[str, Name()]
    period: Annotated[
        timedelta | None, Duration("The time between pings. Give this or cron.", "100ms")
    ] = None
    cron: Annotated[str | None, CronField()] = None
    timezone: Annotated[str, TimezoneField()] = DEFAULT_TIMEZONE
    grace: Annotated[timedelta, Duration("How late a ping may be.")] = timedelta(minutes=5)
    severity: Annotated[str, Choice(RANK)] = CRITICAL
    labels: Annotated[Mapping[str, str], labels_field()] = field(default_factory=dict)

    def late_after(self, last_ping: datetime) -> datetime:
        if self.period is None:
            return next_by_cron(str(self.cron), self.timezone, last_ping) + self.grace
        return last_ping + self.period + self.grace

    def event(self, status: str, what_happened: str) -> Event:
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
        )


class HeartbeatSchema(ModelSchema):
    model = Heartbeat

    @validates_schema
    def _has_one_timing(self, heartbeat: dict[str, Any], **_: Any) -> None:
        if (heartbeat["period"] is None) == (heartbeat["cron"] is None):
            raise ValidationError("Give either period or cron.", "period")
