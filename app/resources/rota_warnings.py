"""Rotas that are valid, but could leave a page unanswered."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from app.domain.policies.plan import PERSON
from app.domain.rotas.person import Person
from app.domain.rotas.shifts import Timetable
from app.resources.findings import Finding, Setup, warning

WARN_AHEAD = timedelta(days=14)


def gaps_in_rotas(setup: Setup) -> Iterator[Finding]:
    for kind, name, rota in setup.enabled_items("rota"):
        timetable = setup.config.roster.timetables[name]
        if rota.warn_of_gaps and (gap := _describe_first_gap(timetable, setup.now)):
            remedy = "Add a layer or an override, or turn off warn_of_gaps."
            yield warning(kind, name, f"No one is on call for {name} {gap}.", remedy)


def people_out_of_reach(setup: Setup) -> Iterator[Finding]:
    roster = setup.config.roster
    for rota, timetable in roster.timetables.items():
        for name in sorted(timetable.people_after(setup.now) & roster.people.keys()):
            is_needed = setup.includes("person", name) or setup.includes("rota", rota)
            if is_needed and not _may_be_reached(setup, roster.people[name]):
                detail = f"{name} is on the rota {rota}, but has no contact on an enabled channel."
                yield warning("person", name, detail, "Add a contact.", ("rota", rota))


def named_people_out_of_reach(setup: Setup) -> Iterator[Finding]:
    people = setup.config.roster.people
    for kind in ("escalation", "rule"):
        for name, item in setup.config.items_of(kind).items():
            for step in item.plan.steps if item.plan and item.enabled else ():
                for person in filter(None, map(people.get, step.names(PERSON))):
                    if not _may_be_reached(setup, person):
                        detail = (
                            f"{person.name} is paged by {item.plan.describe(step.number)},"
                            " but has no contact on an enabled channel."
                        )
                        yield warning("person", person.name, detail, "Add a contact.", (kind, name))


def _may_be_reached(setup: Setup, person: Person) -> bool:
    if setup.work is None and person.actor_names and not person.contacts:
        # Only the server knows the contacts that they keep themselves.
        return True
    return any(one.channel in setup.config.enabled_channels for one in person.contacts)


def _describe_first_gap(timetable: Timetable, now: datetime) -> str | None:
    rota, horizon = timetable.rota, now + WARN_AHEAD
    gaps = list(islice(timetable.gaps(now, horizon), 2))
    if not gaps:
        return None
    starts_at, ends_at, _ = gaps[0]
    start = "now" if starts_at == now else rota.describe_time(starts_at)
    end = "onwards" if ends_at == horizon else f"until {rota.describe_time(ends_at)}"
    more = f", and again within {WARN_AHEAD.days} days" if len(gaps) > 1 else ""
    return f"from {start} {end} ({rota.timezone}){more}"
