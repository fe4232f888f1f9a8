"""Whom an escalation or a notify rule pages, and when. A rule is a plan with one step."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from marshmallow import ValidationError, fields, validate

from app.base.fields import Name, doc

CHANNEL, PERSON, ROTA = "channel", "person", "rota"

Channels = Annotated[Sequence[str], fields.List(Name(), validate=validate.Length(max=100))]
People = Annotated[
    Sequence[str],
    fields.List(
        Name(), validate=validate.Length(max=100), metadata=doc("Page each of these people.")
    ),
]
Rotas = Annotated[
    Sequence[str],
    fields.List(
        Name(),
        validate=validate.Length(max=100),
        metadata=doc("Page whoever is on call for each of these at that time."),
    ),
]


def check_names_someone(spec: dict[str, Any]) -> None:
    if not (spec["channels"] or spec["people"] or spec["rotas"]):
        raise ValidationError("Give channels, people or rotas.", "channels")


class Target(NamedTuple):
    kind: str
    name: str
    # The same after an edit that moves its step, so that the edit pages no one twice.
    key: str


class PlannedStep(NamedTuple):
    # Its place in the configuration, from 1.
    number: int
    after: timedelta
    targets: Sequence[Target]

    def names(self, kind: str) -> list[str]:
        return [target.name for target in self.targets if target.kind == kind]

    @property
    def pages_people(self) -> bool:
        return any(target.kind != CHANNEL for target in self.targets)

    def describe_targets(self) -> str:
        rotas = [f"whoever is on call for {name}" for name in self.names(ROTA)]
        channels = [f"channel {name}" for name in self.names(CHANNEL)]
        return ", ".join([*rotas, *self.names(PERSON), *channels])


@dataclass(frozen=True)
class Plan:
    # Such as "escalation db" or "rule disk".
    owner: str
    # In time order.
    steps: Sequence[PlannedStep]
    repeat: int = 0
    repeat_after: timedelta = timedelta()

    @cached_property
    def pages_people(self) -> bool:
        return any(step.pages_people for step in self.steps)

    def steps_left(self, done: Collection[str]) -> Iterator[PlannedStep]:
        """The steps that have targets left, with only those."""
        for step in self.steps:
            if left := [target for target in step.targets if target.key not in done]:
                yield step if len(left) == len(step.targets) else step._replace(targets=left)

    def describe(self, step: int, round_number: int = 1) -> str:
        if self.owner.startswith("rule "):
            return self.owner
        repeat = f", repeat {round_number - 1}" if round_number > 1 else ""
        return f"{self.owner}, step {step}{repeat}"


def planned_steps(
    steps: Sequence[tuple[timedelta, dict[str, Sequence[str]]]],
) -> list[PlannedStep]:
    """Given each step's delay, and its names by kind."""
    seen, planned = Counter[tuple[str, str]](), []
    for number, (after, names) in sorted(enumerate(steps, start=1), key=lambda one: one[1][0]):
        named = [(kind, name) for kind in names for name in dict.fromkeys(names[kind])]
        seen.update(named)
        targets = [Target(kind, name, f"{kind} {name} {seen[kind, name]}") for kind, name in named]
        planned.append(PlannedStep(number, after, targets))
    return planned
