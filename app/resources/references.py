"""Which parts of the configuration name which others."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from app.base.errors import Conflict, Invalid
from app.base.spelling import did_you_mean
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.jobs.action import JobAction
from app.domain.jobs.schedule import Schedule
from app.domain.policies.escalation import Escalation, Step
from app.domain.rotas.person import Person
from app.domain.rotas.rota import Rota
from app.domain.rules.model import Rule
from app.domain.rules.notify import Notify
from app.domain.runbooks.model import Runbook
from app.domain.runbooks.run import RunbookCall
from app.domain.sources.model import RESERVED_NAMES


class Reference(NamedTuple):
    field: str
    kind: str
    name: str


def check_references(config: Config, item: object) -> None:
    for field, kind, name in _references_in(item):
        if kind != "source" or name not in RESERVED_NAMES:
            must_exist(field, name, config.stored_of(kind))
    if isinstance(item, Person):
        _check_person(config, item)
    elif isinstance(item, Channel):
        _check_fits_contacts(config, item)


def check_unused(config: Config, deleted: Collection[tuple[str, str]]) -> None:
    users = defaultdict(list)
    for user_kind, user_name, item in config.every_item() if deleted else ():
        for kind, name in {(one.kind, one.name) for one in _references_in(item)}:
            users[kind, name].append(f"{user_kind} {user_name}")
    for kind, name in deleted:
        if names := ", ".join(users[kind, name]):
            raise Conflict(f"{name} is used by {names}. Change or delete those first.")


def must_exist(field: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        remedy = did_you_mean(name, known) or " Create it first."
        raise Invalid(field, f"{name} does not exist.{remedy}")


def _check_person(config: Config, person: Person) -> None:
    # The stand-in for an unreadable channel cannot say what its addresses look like.
    stored = config.stored_of("channel").items()
    person.check_addresses({name: one for name, one in stored if isinstance(one, Channel)})
    for name in person.actor_names:
        for other in config.roster.people_acting_as(name):
            if other.name != person.name:
                field = "token_name" if name == person.token_name else "user"
                raise Invalid(field, f"{other.name} is linked to it too. Link it to one person.")


def _check_fits_contacts(config: Config, channel: Channel) -> None:
    for person in config.roster.people.values():
        if any(one.channel == channel.name and one.problem_on(channel) for one in person.contacts):
            problem = f"{person.name} has a contact on this channel that does not fit this kind."
            raise Invalid("kind", f"{problem} Change that contact first.")


def _people_and_rotas(path: str, part: Notify | Step) -> Iterator[Reference]:
    yield from (Reference(f"{path}.people", "person", name) for name in part.people)
    yield from (Reference(f"{path}.rotas", "rota", name) for name in part.rotas)


def _references_of_channel(channel: Channel) -> Iterator[Reference]:
    if channel.fallback is not None:
        yield Reference("fallback", "channel", channel.fallback)
    yield from (Reference("mention_rotas", "rota", name) for name in channel.mentioned_rotas)


def _references_of_jobs(item: object, path: str = "action") -> Iterator[Reference]:
    match item:
        case Runbook():
            for step_path, step in item.steps_by_path.items():
                yield from _references_of_jobs(step.action, step_path)
        case RunbookCall():
            yield Reference(f"{path}.runbook", "runbook", item.runbook)
        case JobAction(code_source=(kind, name)):
            yield Reference(f"{path}.{kind}", kind, name)


def _references_in(item: object) -> Iterator[Reference]:
    match item:
        case Rule():
            yield from (Reference("sources", "source", name) for name in item.sources)
            yield from (Reference("action.channels", "channel", name) for name in item.channels)
            yield from _references_in(item.action)
        case Notify():
            yield from _people_and_rotas("action", item)
        case Schedule():
            yield from _references_in(item.action)
        case JobAction() | Runbook():
            yield from _references_of_jobs(item)
        case Channel():
            yield from _references_of_channel(item)
        case Escalation():
            for number, step in enumerate(item.steps):
                field = f"steps.{number}.channels"
                yield from (Reference(field, "channel", name) for name in step.channels)
                yield from _people_and_rotas(f"steps.{number}", step)
        case Person():
            yield from (
                Reference(f"contacts.{number}.channel", "channel", contact.channel)
                for number, contact in enumerate(item.contacts)
            )
        case Rota():
            yield from (
                Reference(f"layers.{number}.people", "person", name)
                for number, layer in enumerate(item.layers)
                for name in layer.people
            )
