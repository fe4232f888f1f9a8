"""What one message has to tell: the latest change of each alert, and how their group stands."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from app.domain.events.model import Event
from app.domain.events.severity import RANK
from app.domain.matching.fields import reader_of
from app.domain.messages.model import DeliveryKind, Message, Tally

NAMESPACE = "labels.namespace"


def latest_per_alert(messages: Sequence[Message]) -> list[Message]:
    """Each condition's latest message: firing before resolved, and the most severe first."""
    latest = {message.key: message for message in messages}.values()
    return sorted(latest, key=lambda one: (one.is_resolved, -RANK[one.about.severity], one.id))


@dataclass(frozen=True)
class News:
    # In the order of `latest_per_alert`.
    changes: Sequence[Message]
    # The group's other alerts that fire.
    others: Sequence[Tally]
    group_by: Sequence[str]

    @property
    def first(self) -> Message:
        return self.changes[0]

    @property
    def is_about_one(self) -> bool:
        return len(self.changes) == 1 and not self.others

    @cached_property
    def firing(self) -> list[Tally]:
        """Everything in the group that fires now."""
        return [*(_tally_of(one) for one in self.changes if not one.is_resolved), *self.others]

    @cached_property
    def resolved(self) -> list[Message]:
        return [one for one in self.changes if one.is_resolved]

    @property
    def firing_count(self) -> int:
        return sum(tally.count for tally in self.firing)

    @property
    def new_count(self) -> int:
        return sum(one.kind is DeliveryKind.FIRED for one in self.changes)

    @cached_property
    def leading(self) -> list[Tally]:
        """What the title is about: what fires, or else what has ended. The most severe first."""
        tallies = self.firing or [_tally_of(one) for one in self.resolved]
        return sorted(tallies, key=lambda tally: -RANK[tally.severity])

    @property
    def severity(self) -> str:
        return self.leading[0].severity

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(tally.name for tally in self.leading))

    @property
    def since(self) -> datetime | None:
        return min((tally.since for tally in self.leading if tally.since), default=None)

    def count_by(self, attribute: str) -> Counter[str]:
        counts = Counter[str]()
        for tally in self.leading:
            counts[getattr(tally, attribute)] += tally.count
        return counts

    @cached_property
    def group_values(self) -> dict[str, str]:
        """By field. One is left out if the alerts differ in it, as after a change of `group_by`."""
        events = [message.about for message in self.changes]
        values = {field: shared_value(field, events) for field in self.group_by}
        return {field: value for field, value in values.items() if value is not None}


def shared_value(field: str, events: Sequence[Event]) -> str | None:
    read = reader_of(field)
    values = {read(event) or "" for event in events}
    return values.pop() if len(values) == 1 else None


def _tally_of(message: Message) -> Tally:
    event = message.about
    namespace = event.labels.get("namespace", "")
    return Tally(event.name, event.severity, namespace, 1, message.started_at)
