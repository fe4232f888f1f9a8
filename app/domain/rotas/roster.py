"""All people, rotas and overrides, and the answer to "whom does this page?"."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from app.domain.rotas.person import Person
from app.domain.rotas.rota import Override, Rota
from app.domain.rotas.shifts import Timetable


class Recipient(NamedTuple):
    person: Person
    # It completes "p1 is ...", such as "on call for db, layer 2".
    reason: str


class Recipients(NamedTuple):
    found: list[Recipient]
    # A sentence for each name that led to no one, such as "no one is on call for db".
    missing: list[str]


class Roster:
    def __init__(
        self, people: Mapping[str, Person], rotas: Mapping[str, Rota], overrides: Iterable[Override]
    ) -> None:
        self.people = people
        by_rota = defaultdict(list)
        for override in overrides:
            # A planned or backtested configuration may lack the person.
            if override.person in people:
                by_rota[override.rota].append(override)
        self.timetables = {name: Timetable(rotas[name], by_rota[name]) for name in sorted(rotas)}

    def recipients(self, people: Iterable[str], rotas: Iterable[str], at: datetime) -> Recipients:
        """Whom these names mean at that time. A person is listed once, with every reason."""
        reasons: dict[str, list[str]] = {}
        missing = []
        for name in dict.fromkeys(rotas):
            if (timetable := self.timetables.get(name)) is None:
                missing.append(f"the rota {name} is deleted or cannot be read")
            elif (duty := timetable.duty_at(at)).person is None:
                missing.append(timetable.reason_for(duty))
            else:
                reasons.setdefault(duty.person, []).append(timetable.reason_for(duty))
        for name in dict.fromkeys(people):
            reasons.setdefault(name, []).append("named directly")
        found = []
        for name, why in reasons.items():
            if name in self.people:
                found.append(Recipient(self.people[name], ", and ".join(why)))
            else:
                missing.append(f"the person {name} is deleted or cannot be read")
        return Recipients(found, missing)

    def people_acting_as(self, actor_name: str) -> list[Person]:
        """Who is linked to that user or token. A saved configuration has one at most."""
        return self._by_actor_name.get(actor_name, [])

    def timetables_with(self, person: str) -> list[Timetable]:
        return [one for one in self.timetables.values() if person in one.people]

    @cached_property
    def _by_actor_name(self) -> dict[str, list[Person]]:
        linked: dict[str, list[Person]] = {}
        for person in self.people.values():
            for name in person.actor_names:
                linked.setdefault(name, []).append(person)
        return linked
