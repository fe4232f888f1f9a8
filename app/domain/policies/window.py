"""A maintenance window, and the times at which it opens and closes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from marshmallow import ValidationError, fields, validates_schema

from app.base.cron import DEFAULT_TIMEZONE, CronField, TimezoneField, cron_times
from app.base.fields import Duration, FullMatch, ModelSchema, Name, doc
from app.base.local_time import moment_of, wall_time_of
from app.domain.policies.silence_request import Scope, ScopeSchema

# The clocks never change by more than this.
_LARGEST_SHIFT = timedelta(hours=2)


@dataclass(frozen=True, kw_only=True)
class Window(Scope):
    name: Annotated[str, Name()]
    cron: Annotated[str, CronField()]
    timezone: Annotated[str, TimezoneField()] = DEFAULT_TIMEZONE
    duration: Annotated[
        timedelta | None,
        Duration("How long it stays open. Give this or until.", "1s", "7d", data_key="for"),
    ] = None
    until: Annotated[
        str | None,
        fields.String(
            validate=FullMatch(r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]", "Write a time such as 06:00."),
            metadata=doc("It closes at this local time, such as 06:00."),
        ),
    ] = None
    enabled: Annotated[bool, fields.Boolean()] = True

    def occurrences(self, after: datetime) -> Iterator[tuple[datetime, datetime]]:
        """The start and end of each one that ends after that time, in order."""
        zone = ZoneInfo(self.timezone)
        reach = (self.duration or timedelta(days=1)) + _LARGEST_SHIFT
        last_start = None
        for wall_time in cron_times(self.cron, wall_time_of(after - reach, zone)):
            start = moment_of(wall_time, zone)
            end = start + self.duration if self.duration else self._closing(wall_time, zone)
            if end > max(start, after) and start != last_start:
                last_start = start
                yield start, end

    def _closing(self, opening: datetime, zone: ZoneInfo) -> datetime:
        closing = datetime.combine(opening.date(), time.fromisoformat(str(self.until).zfill(5)))
        return moment_of(closing if closing > opening else closing + timedelta(days=1), zone)


class WindowSchema(ScopeSchema, ModelSchema):
    model = Window

    @validates_schema
    def _has_one_end(self, window: dict[str, Any], **_: Any) -> None:
        if (window["duration"] is None) == (window["until"] is None):
            raise ValidationError("Give either for or until.", "for")
        if len(window["cron"].split()) > 5:
            raise ValidationError("Write five fields, such as 30 2 * * 1-5.", "cron")
