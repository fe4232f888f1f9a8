"""A report's trend, as bars in front of each other. Sizes are percentages."""

from dataclasses import dataclass
from datetime import UTC

from api.console.chart import GAP, Piece
from app.reports.statistics.model import ChartDefinition
from app.reports.statistics.service import Report
from app.reports.statistics.table import figure_text


@dataclass(frozen=True)
class TrendChart:
    heading: str
    pieces: list[Piece]
    tallest: str
    # Each series, with its heading and its figure for the whole period.
    legend: list[tuple[str, str, str]]
    # How many alerts the chart cannot show, by the heading of their column.
    left_out: dict[str, float]


def draw_trend(report: Report, chart: ChartDefinition) -> TrendChart:
    names = chart.drawn
    by_name = {column["name"]: column for column in report["columns"]}
    unit, trend = by_name[names[0]]["unit"], report["trend"]
    tallest = max(interval["figures"][name] or 0 for interval in trend for name in names)
    slot, pieces, legend = 100 / len(trend), [], []
    for name, series in zip(names, ("back", "front")[-len(names) :], strict=True):
        heading = by_name[name]["heading"]
        legend.append((series, heading, figure_text(report["total"][name], unit)))
        for position, interval in enumerate(trend):
            value = interval["figures"][name]
            # A time of zero is a finding, and a count of zero is not.
            if value is None or (value == 0 and unit == "count"):
                continue
            height = max(100 * value / (tallest or 1), 1)
            start = f"{interval['start'].astimezone(UTC):%b %d, %H:%M} UTC"
            title = f"From {start}. {heading}: {figure_text(value, unit)}"
            x = slot * (position + GAP / 2)
            pieces.append(Piece(series, x, 100 - height, slot * (1 - GAP), height, title))
    left_out = {
        by_name[name]["heading"]: count
        for name in chart.left_out
        if (count := report["total"][name])
    }
    return TrendChart(chart.heading, pieces, figure_text(tallest, unit), legend, left_out)
