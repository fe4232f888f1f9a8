"""Which parts of the configuration name which others."""

import difflib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from app.channels.model import Channel
from app.config.snapshot import Config
from app.errors import Conflict, Invalid
from app.escalations.model import Escalation
from app.jobs.action import JobAction
from app.rules.model import Rule
from app.schedules.model import Schedule
from app.sources.model import RESERVED_NAMES


class Reference(NamedTuple):
    field: str
    kind: str
    name: str


def check_references(config: Config, item: object) -> None:
    for field, kind, name in _references_in(item):
        built_in = RESERVED_NAMES if kind == "source" else ()
        must_exist(field, name, [*config.items_of(kind), *built_in])


def check_unused(config: Config, kind: str, name: str) -> None:
    users = [
        f"{user_kind} {user_name}"
        for user_kind, user_name, item in config.every_item()
        if any((one.kind, one.name) == (kind, name) for one in _references_in(item))
    ]
    if users:
        raise Conflict(f"{name} is used by {', '.join(users)}. Change or delete those first.")


def must_exist(field: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise Invalid(field, f"{name} does not exist. {nearest(name, known) or 'Create it first.'}")


def nearest(word: str, known: Collection[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f"Did you mean {by_lower_case[close[0]]}?" if close else None


def _references_in(item: object) -> Iterator[Reference]:
    match item:
        case Rule():
            yield from (Reference("sources", "source", name) for name in item.sources)
            yield from (Reference("action.channels", "channel", name) for name in item.channels)
            yield from _references_in(item.action)
        case Schedule():
            yield from _references_in(item.action)
        case JobAction(place=(kind, name)):
            yield Reference(f"action.{kind}", kind, name)
        case Channel(fallback=str(name)):
            yield Reference("fallback", "channel", name)
        case Escalation():
            for number, step in enumerate(item.steps):
                field = f"steps.{number}.channels"
                yield from (Reference(field, "channel", name) for name in step.channels)
