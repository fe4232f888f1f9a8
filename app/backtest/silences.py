"""The silences that maintenance windows would make over a period."""

from collections.abc import Iterable
from datetime import datetime
from itertools import takewhile

from app.domain.policies.silence import Silence
from app.domain.policies.window import Window


def silences_of_windows(windows: Iterable[Window], start: datetime, end: datetime) -> list[Silence]:
    periods = [
        (window, period)
        for window in windows
        if window.enabled
        for period in takewhile(lambda period: period[0] <= end, window.occurrences(start))
    ]
    # Negative, so that none shares an id with a stored silence.
    return [
        Silence(-number, window.matchers, *period, is_maintenance=True)
        for number, (window, period) in enumerate(periods, start=1)
    ]
