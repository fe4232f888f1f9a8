"""Times as they appear in reasons. The time itself comes from the database (`Transaction.now`)."""

from datetime import UTC, datetime, timedelta


def format_moment(moment: datetime, now: datetime, *, with_seconds: bool = False) -> str:
    """The UTC time of day, with the date when the time alone would be ambiguous."""
    is_near = abs(moment - now) < timedelta(hours=24)
    time = "%H:%M:%S" if with_seconds else "%H:%M"
    return moment.astimezone(UTC).strftime(time if is_near else f"%Y-%m-%d {time}")
