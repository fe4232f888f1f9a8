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


def format_elapsed(duration: timedelta) -> str:
    """A measured length, with no more digits than a reader needs: 198ms, 8.2s, 3m5s."""
    seconds = duration.total_seconds()
    if 1 <= seconds < 60:
        return f"{round(seconds, 1):g}s"
    return format_duration(duration if seconds < 1 else timedelta(seconds=round(seconds)))


def roughly(duration: timedelta) -> str:
    """To the nearest whole number of one unit, for a reader."""
    for unit, most in (("s", 120), ("m", 120), ("h", 48)):
        if (amount := round(duration / UNITS[unit])) < most:
            return f"{amount}{unit}"
    return f"{round(duration / UNITS['d'])}d"
