"""How far an alert has got in paging people. It is stored with the alert."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Protocol, TypeVar

import msgspec


class Addressed(Protocol):
    @property
    def channel(self) -> str: ...
    @property
    def to(self) -> str: ...


C = TypeVar("C", bound=Addressed)


class Try(msgspec.Struct, array_like=True, gc=False):
    """One message to one contact."""

    channel: str
    to: str
    event_id: int
    has_failed: bool = False


class Page(msgspec.Struct, array_like=True, gc=False):
    """One step paging one person, through one contact after another."""

    person: str
    # It completes "p1 is ...". It is kept, because the rota may change before the last contact.
    reason: str
    step: int
    round: int
    # The contacts' delays count from this. A failure moves it back.
    began_at: datetime
    tries: list[Try] = []

    def untried(self, contacts: Sequence[C]) -> list[C]:
        """By address, not by position, since the person may edit their contacts meanwhile."""
        tried = Counter((one.channel, one.to) for one in self.tries) if self.tries else None
        remaining = []
        for contact in contacts:
            if tried and tried[contact.channel, contact.to]:
                tried[contact.channel, contact.to] -= 1
            else:
                remaining.append(contact)
        return remaining

    @property
    def have_latest_tries_failed(self) -> bool:
        """Contacts that were tried together count as one."""
        latest = [one for one in self.tries if one.event_id == self.tries[-1].event_id]
        return bool(latest) and all(one.has_failed for one in latest)


class Run(msgspec.Struct, array_like=True, gc=False):
    """One escalation or rule at work on one alert. Its start is in the alert's `clocks`."""

    # Counted from 1. Each repeat is another round.
    round: int = 1
    # The keys of the targets that this round has dealt with.
    done: list[str] = []
    # The step that fired last, if it names people or rotas.
    waits_on_step: int | None = None
    pages: list[Page] = []


class Paging(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    # By owner, such as "escalation db" or "rule disk".
    runs: dict[str, Run] = {}
    # The highest severity since the runs began. Only a rise above it starts them again.
    rank: int
    # Each person, channel and address that was paged, and so gets the resolve.
    told: list[tuple[str, str, str]] = []

    def stop(self) -> None:
        """Drop the contacts and steps that are to come. Each run will begin at its first step."""
        self.runs = {owner: Run() for owner in self.runs}

    def note_failure(self, person: str, channel: str, to: str, event_id: int) -> bool:
        """Returns whether that is news about a page that is still going on."""
        pages = (page for run in self.runs.values() for page in run.pages if page.person == person)
        same = Try(channel, to, event_id)
        failed = [one for page in pages for one in page.tries if one == same]
        for one in failed:
            one.has_failed = True
        return bool(failed)

    @property
    def people(self) -> list[str]:
        return sorted({person for person, _, _ in self.told})


class FiredStep(msgspec.Struct, gc=False):
    """Whom a step found when it fired. It is stored on the event, and never changes."""

    # Such as "escalation db, step 2" or "rule disk".
    by: str
    # By person, what completes "p1 is ...".
    found: dict[str, str]
    # A sentence for each name that led to no one.
    missing: list[str]
