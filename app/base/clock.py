"""Times as they appear in reasons. The time itself comes from the database (`Transaction.now`)."""

import re
from datetime import UTC, datetime, timedelta

_WITHOUT_ZONE = re.compile(
    r"\b(?:until|expires|next eligible) (?:\d{4}-\d\d-\d\d )?"
    r"\d\d:\d\d(?::\d\d)?(?=$|[ ,;.)])(?! UTC)"
)


def format_moment(moment: datetime, now: datetime, *, with_seconds: bool = False) -> str:
    """The UTC time of day, with the date when the time alone would be ambiguous."""
    is_near = abs(moment - now) < timedelta(hours=24)
    time = "%H:%M:%S" if with_seconds else "%H:%M"
    return moment.astimezone(UTC).strftime(time if is_near else f"%Y-%m-%d {time}")


def label_utc(reason: str) -> str:
    """Stored reasons leave the zone out. It must be named wherever local times are shown too."""
    return _WITHOUT_ZONE.sub(r"\g<0> UTC", reason)
