"""Events by outcome, as stacked bars. Sizes are percentages, so the drawing needs no script."""

from dataclasses import dataclass
from datetime import datetime

from app.domain.events.model import Outcome

# From the bottom up. Each has a colour in the style sheet.
SERIES = {
    "notified": (Outcome.NOTIFIED,),
    "jobs": (Outcome.QUEUED, Outcome.AWAITING_APPROVAL),
    "throttled": (Outcome.COOLDOWN, Outcome.CAPPED),
    "held": (Outcome.SILENCED, Outcome.INHIBITED),
    "refused": (Outcome.REFUSED,),
    "quiet": (Outcome.DUPLICATE, Outcome.STALE, Outcome.RECORDED),
}
GAP = 0.2


@dataclass(frozen=True)
class Piece:
    series: str
    x: float
    y: float
    width: float
    height: float
    title: str


@dataclass(frozen=True)
class Chart:
    pieces: list[Piece]
    tallest: int
    # For the legend: each outcome that occurred, with its series and count.
    totals: list[tuple[str, str, int]]


def draw(counts: dict[datetime, dict[str, int]]) -> Chart:
    tallest = max(sum(bar.values()) for bar in counts.values())
    slot, pieces = 100 / len(counts), []
    for position, (start, bar) in enumerate(counts.items()):
        top = 100.0
        for series, outcomes in SERIES.items():
            if count := sum(bar.get(outcome, 0) for outcome in outcomes):
                # A single event must stay visible next to thousands.
                height = min(max(100 * count / tallest, 1), top)
                top -= height
                title = f"{start:%H:%M} UTC: {count:,} {' or '.join(outcomes)}"
                x = slot * (position + GAP / 2)
                pieces.append(Piece(series, x, top, slot * (1 - GAP), height, title))
    totals = [
        (str(outcome), series, total)
        for series, outcomes in SERIES.items()
        for outcome in outcomes
        if (total := sum(bar.get(outcome, 0) for bar in counts.values()))
    ]
    return Chart(pieces, tallest, totals)
