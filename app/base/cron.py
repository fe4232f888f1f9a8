"""Cron expressions in a time zone."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from marshmallow import ValidationError

from app.base.fields import Text, doc

DEFAULT_TIMEZONE = "UTC"

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def cron_times(expression: str, after: datetime) -> CronSim:
    return CronSim(_NICKNAMES.get(expression.strip().lower(), expression), after)


def next_by_cron(expression: str, timezone: str, after: datetime) -> datetime:
    """As in Debian's cron, a time of day is neither skipped nor repeated when the clocks change."""
    times = cron_times(expression, after.astimezone(ZoneInfo(timezone)))
    # During the repeated hour, the next time by the wall clock may already have passed.
    return next(moment for time in times if (moment := time.astimezone(UTC)) > after)


class CronField(Text):
    def __init__(self) -> None:
        described = doc("Five fields, such as `30 2 * * 1-5`, or a word such as `@daily`.")
        super().__init__(256, validate=_check_cron, metadata=described)


class TimezoneField(Text):
    def __init__(self, description: str = "The zone that cron is read in.") -> None:
        super().__init__(64, validate=_check_timezone, metadata=doc(description))


def _check_cron(expression: str) -> None:
    try:
        next_by_cron(expression, "UTC", datetime.now(UTC))
    except (CronSimError, StopIteration) as error:
        if expression.lstrip().startswith("@"):
            raise ValidationError(
                f"Write five fields, or one of {', '.join(_NICKNAMES)}."
            ) from None
        problem = str(error) or "This time never occurs"
        raise ValidationError(f"{problem}. Write five fields, such as 30 2 * * 1-5.") from None


def _check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValidationError("Give a zone such as Europe/Paris or UTC.") from None
