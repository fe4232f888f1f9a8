"""Pages and jobs gained and lost between two replays."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import zip_longest

from app.backtest.replay import JOB, PAGE, Effect
from app.domain.events.model import decode_event
from app.store.paging import View

EXAMPLES_OF_EACH = 3
# Sweeps alone move an announcement by seconds.
NOTICEABLE_DELAY = timedelta(minutes=1)

_COUNTS = ("before", "after", "gained", "lost", "delayed")

# The sort, the channel (or for a job, its rule again), and the rule.
_Line = tuple[str, str, str | None]


class Comparison:
    def __init__(self, since: datetime) -> None:
        self._since = since
        self._counts: defaultdict[_Line, Counter[str]] = defaultdict(Counter)
        self._unmatched: defaultdict[object, tuple[list[Effect], list[Effect]]] = defaultdict(
            lambda: ([], [])
        )
        self._examples: list[View] = []

    def add(self, before: list[Effect], after: list[Effect]) -> None:
        """Only what differs is kept."""
        for side, effects in enumerate((before, after)):
            recent = (effect for effect in effects if effect.at >= self._since)
            for line, count in Counter(map(_line_of, recent)).items():
                self._counts[line][_COUNTS[side]] += count
        if before != after:
            same = {one[:2] for one in before} & {one[:2] for one in after}
            for side, effects in enumerate((before, after)):
                for effect in effects:
                    if effect[:2] not in same:
                        self._unmatched[effect.what][side].append(effect)

    def report(self) -> View:
        for before, after in self._unmatched.values():
            for old, new in zip_longest(before, after):
                if old is None:
                    self._count("gained", new)
                elif new is None:
                    self._count("lost", old)
                elif new.at - old.at >= NOTICEABLE_DELAY:
                    self._count("delayed", new)
        return {
            "pages": self._total(PAGE),
            "jobs": self._total(JOB),
            "by_channel": self._by_channel(),
            "by_rule": self._by_rule(),
            "examples": sorted(self._examples, key=lambda example: example["at"]),
        }

    def _count(self, change: str, effect: Effect) -> None:
        if effect.at < self._since:
            return
        sort, target, rule = line = _line_of(effect)
        self._counts[line][change] += 1
        if self._counts[line][change] <= EXAMPLES_OF_EACH:
            event = decode_event(effect.body)
            about = {"source": event.source, "name": event.name, "host": event.host}
            where = {"channel": target if sort == PAGE else None, "rule": rule}
            self._examples.append(
                {"change": change, "what": sort, "at": effect.at, **where, **about}
            )

    def _total(self, sort: str) -> View:
        return _summed([counts for line, counts in self._counts.items() if line[0] == sort])

    def _by_channel(self) -> list[View]:
        lines = defaultdict(list)
        for (sort, channel, _), counts in self._counts.items():
            if sort == PAGE:
                lines[channel].append(counts)
        return [{"channel": name, **_summed(lines[name])} for name in sorted(lines)]

    def _by_rule(self) -> list[View]:
        lines = defaultdict(list)
        for (sort, _, rule), counts in self._counts.items():
            if rule is not None:
                lines[rule, sort].append(counts)
        return [
            {"rule": rule, "what": sort, **_summed(lines[rule, sort])}
            for rule, sort in sorted(lines)
        ]


def _line_of(effect: Effect) -> _Line:
    return effect.what[0], effect.what[1], effect.rule


def _summed(tallies: list[Counter[str]]) -> View:
    return {name: sum(tally[name] for tally in tallies) for name in _COUNTS}
