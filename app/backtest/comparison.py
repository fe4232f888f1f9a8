"""Pages and jobs gained and lost between two replays."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import zip_longest
from operator import itemgetter

from app.backtest.replay import JOB, PAGE, Effect
from app.backtest.report import (
    ChannelCounts,
    Counts,
    Differences,
    Example,
    PersonCounts,
    RuleCounts,
    time_as_text,
)
from app.domain.alerts.subject import subject_of
from app.domain.events.model import decode_event

EXAMPLES_OF_EACH = 3
# Shorter delays are ignored: sweeps alone can move a message by seconds.
NOTICEABLE_DELAY = timedelta(minutes=1)

_SIDES = ("before", "after")

# PAGE or JOB, the channel (or for a job, its rule), the person if any, and the rule.
_Line = tuple[str, str, str, str | None]


class Comparison:
    def __init__(self, since: datetime) -> None:
        self._since = since
        self._counts: defaultdict[_Line, Counter[str]] = defaultdict(Counter)
        self._unmatched: defaultdict[object, tuple[list[Effect], list[Effect]]] = defaultdict(
            lambda: ([], [])
        )
        # By person, before and after.
        self._at_night = Counter[str](), Counter[str]()
        self._examples: list[tuple[datetime, Example]] = []

    def add(self, before: list[Effect], after: list[Effect]) -> None:
        """Count all the effects, and keep those that differ."""
        for side, effects in enumerate((before, after)):
            recent = [effect for effect in effects if effect.at >= self._since]
            for line, count in Counter(map(_line_of, recent)).items():
                self._counts[line][_SIDES[side]] += count
            self._at_night[side].update(one.what[2] for one in recent if one.is_at_night)
        if before != after:
            same = {one[:2] for one in before} & {one[:2] for one in after}
            for side, effects in enumerate((before, after)):
                for effect in effects:
                    if effect[:2] not in same:
                        self._unmatched[effect.what][side].append(effect)

    def report(self) -> Differences:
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
            "by_person": self._by_person(),
            "by_rule": self._by_rule(),
            "examples": [example for _, example in sorted(self._examples, key=itemgetter(0))],
        }

    def _count(self, change: str, effect: Effect) -> None:
        if effect.at < self._since:
            return
        kind, target, person, rule = line = _line_of(effect)
        self._counts[line][change] += 1
        if self._counts[line][change] <= EXAMPLES_OF_EACH:
            event = decode_event(effect.body)
            example = Example(
                change=change,
                what=kind,
                at=time_as_text(effect.at),
                channel=target if kind == PAGE else None,
                person=person or None,
                rule=rule,
                source=event.source,
                name=event.name,
                host=event.host,
                subject=subject_of(event),
            )
            self._examples.append((effect.at, example))

    def _total(self, kind: str) -> Counts:
        return _summed([counts for line, counts in self._counts.items() if line[0] == kind])

    def _by_channel(self) -> list[ChannelCounts]:
        lines = defaultdict(list)
        for (kind, channel, _, _), counts in self._counts.items():
            if kind == PAGE:
                lines[channel].append(counts)
        return [{"channel": name, **_summed(lines[name])} for name in sorted(lines)]

    def _by_person(self) -> list[PersonCounts]:
        lines = defaultdict(list)
        for (_, _, person, _), counts in self._counts.items():
            if person:
                lines[person].append(counts)
        before, after = self._at_night
        return [
            {
                "person": name,
                "night_before": before[name],
                "night_after": after[name],
                **_summed(lines[name]),
            }
            for name in sorted(lines)
        ]

    def _by_rule(self) -> list[RuleCounts]:
        lines = defaultdict(list)
        for (kind, _, _, rule), counts in self._counts.items():
            if rule is not None:
                lines[rule, kind].append(counts)
        return [
            {"rule": rule, "what": kind, **_summed(lines[rule, kind])}
            for rule, kind in sorted(lines)
        ]


def _line_of(effect: Effect) -> _Line:
    return effect.what[0], effect.what[1], effect.what[2], effect.rule


def _summed(counters: list[Counter[str]]) -> Counts:
    total = sum(counters, Counter[str]())
    return Counts(
        before=total["before"],
        after=total["after"],
        gained=total["gained"],
        lost=total["lost"],
        delayed=total["delayed"],
    )
