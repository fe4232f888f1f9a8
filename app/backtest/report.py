"""What a backtest returns. It travels as JSON, so its times are RFC 3339 text."""

from datetime import datetime
from typing import NotRequired, TypedDict

import msgspec


def time_as_text(moment: datetime) -> str:
    text: str = msgspec.to_builtins(moment)
    return text


class Counts(TypedDict):
    before: int
    after: int
    gained: int
    lost: int
    delayed: int


class ChannelCounts(Counts):
    channel: str


class PersonCounts(Counts):
    person: str
    night_before: int
    night_after: int


class RuleCounts(Counts):
    rule: str
    what: str


class Example(TypedDict):
    change: str
    what: str
    at: str
    channel: str | None
    person: str | None
    rule: str | None
    source: str
    name: str
    host: str
    subject: str


class Differences(TypedDict):
    pages: Counts
    jobs: Counts
    by_channel: list[ChannelCounts]
    by_person: list[PersonCounts]
    by_rule: list[RuleCounts]
    examples: list[Example]
    # Such as "check web". The service adds them to what the replay found.
    not_replayed: NotRequired[list[str]]


class BacktestReport(Differences):
    since: str
    until: str
    events: int
    # How many of them, replayed under today's configuration, got their recorded outcome.
    reproduced: int


class BacktestStep(TypedDict, total=False):
    """Each step has one of the two. The last has the report."""

    progress: float
    report: BacktestReport
