"""Durations as people write them: 90s, 1h30m, 7d."""

import re
from datetime import timedelta
from functools import lru_cache

UNITS = {
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
}
LONGEST = timedelta(days=36500)

_PART = r"([0-9]{1,7}(?:\.[0-9]{1,3})?) ?(ms|[wdhms]) ?"


def parse_duration(text: str) -> timedelta:
    cleaned = text.strip().lower()
    if cleaned == "0":
        return timedelta()
    if not re.fullmatch(f"(?:{_PART}){{1,6}}", cleaned):
        raise ValueError("Write a duration such as 90s, 1h30m or 7d.")
    parts = (float(amount) * UNITS[unit] for amount, unit in re.findall(_PART, cleaned))
    duration = sum(parts, timedelta())
    if duration > LONGEST:
        raise ValueError("Write a duration of at most 100 years.")
    return duration


# Each duplicate's reason has its source's window.
@lru_cache(maxsize=256)
def format_duration(duration: timedelta) -> str:
    # People say "24h" and "36h", but "7d".
    units = ["h", "m", "s", "ms"] if duration < 2 * UNITS["d"] else ["d", "h", "m", "s", "ms"]
    text = ""
    for unit in units:
        amount, duration = divmod(duration, UNITS[unit])
        if amount:
            text += f"{amount}{unit}"
    return text or "0s"


def roughly(duration: timedelta) -> str:
    """In one unit, for a reader."""
    for unit in "dhm":
        if duration >= 2 * UNITS[unit]:
            return f"{duration // UNITS[unit]}{unit}"
    return f"{duration // UNITS['s']}s"
