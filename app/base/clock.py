"""Times as they appear in reasons. The time itself comes from the database (`Transaction.now`)."""

from datetime import UTC, datetime, timedelta


def format_moment(moment: datetime, now: datetime) -> str:
    """The UTC time of day, with the date when the time alone would be ambiguous."""
    is_near = abs(moment - now) < timedelta(hours=24)
    return moment.astimezone(UTC).strftime("%H:%M" if is_near else "%Y-%m-%d %H:%M")
