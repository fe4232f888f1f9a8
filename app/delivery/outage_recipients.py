"""Who is told that PostgreSQL cannot be written. No escalation can run then."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from app.delivery.contacts.health import ContactKey
from app.delivery.transports import sendable_channels
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.domain.events.severity import CRITICAL
from app.domain.policies.plan import PERSON, ROTA, Plan
from app.domain.rotas.person import Contact, Person


def places_to_tell(config: Config, event: Event, now: datetime) -> dict[ContactKey, Channel]:
    """The channels that get criticals, and whoever this event would page first.

    If no channel gets criticals, every channel. If it would page no one either, everyone on call.
    """
    usable = sendable_channels(config)
    shared = {name: one for name, one in usable.items() if one.has_own_address}
    rules = [rule for rule in config.rules.in_order if rule.enabled and rule.is_live]
    named = {name for rule in rules for name in rule.channels}
    chosen = {
        name: one for name, one in shared.items() if one.accepts_severity(CRITICAL) or name in named
    }
    plans = [one.plan for one in config.escalations.matching(event)]
    plans += [rule.plan for rule, _ in config.rules.matching(event) if rule.is_live]
    people = list(_first_paged(config, plans, now))
    if not chosen and not people:
        escalations = [one for one in config.items_of("escalation").values() if one.enabled]
        people += _first_paged(config, [one.plan for one in (*escalations, *rules)], now)
        on_call = config.roster.recipients((), config.roster.timetables, now)
        people += [one.person for one in on_call.found]
    return {ContactKey("", name, ""): one for name, one in (chosen or shared).items()} | {
        ContactKey(person.name, contact.channel, contact.to): usable[contact.channel]
        for person in people
        for contact in _contacts_to_use(person, usable)
    }


def _first_paged(config: Config, plans: Iterable[Plan | None], now: datetime) -> Iterator[Person]:
    """The people of each plan's first step that finds someone."""
    for plan in filter(None, plans):
        for step in plan.steps:
            found, _ = config.roster.recipients(step.names(PERSON), step.names(ROTA), now)
            if found:
                yield from (one.person for one in found)
                break


def _contacts_to_use(person: Person, usable: Mapping[str, Channel]) -> list[Contact]:
    """A call or an SMS is used only if the person has nothing else."""
    contacts = [one for one in person.contacts if one.channel in usable]
    return [one for one in contacts if not usable[one.channel].limit_per_person] or contacts[:1]
