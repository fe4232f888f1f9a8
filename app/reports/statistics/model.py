"""What every report is made of. The API, the command line and the console show any such report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, TypedDict

from app.domain.policies.silence import Matcher
from app.store.runtime import UnitOfWork

# By column name. A time is None if no alert gives one.
Figures = dict[str, float | None]


@dataclass(frozen=True)
class Column:
    name: str
    heading: str
    description: str
    unit: Literal["count", "seconds"] = "count"


class Row(TypedDict):
    # What the row is about, by field.
    labels: dict[str, str]
    # Set if the row is about one condition: its latest alert in the period.
    alert_id: int | None
    figures: Figures


class Interval(TypedDict):
    start: datetime
    figures: Figures


@dataclass(frozen=True)
class Question:
    match: Sequence[Matcher]
    # With no fields, each condition has its own row.
    by: Sequence[str]
    since: datetime
    until: datetime
    # The length of each interval of the trend. The first starts at `since`.
    step: timedelta
    limit: int


@dataclass(frozen=True)
class Findings:
    rows: list[Row]
    # How many rows there are without the limit.
    row_count: int
    total: Figures
    trend: list[Interval]


@dataclass(frozen=True)
class ChartDefinition:
    heading: str
    # One or two columns with the same unit, from back to front.
    drawn: Sequence[str]
    # The columns that count the alerts which the chart cannot show.
    left_out: Sequence[str] = ()


@dataclass(frozen=True)
class Definition:
    name: str
    title: str
    description: str
    columns: Sequence[Column]
    usually_by: Sequence[str]
    charts: Sequence[ChartDefinition]
    read: Callable[[UnitOfWork, Question], Findings]
    # It counts messages, which have their own retention period.
    counts_messages: bool = False
