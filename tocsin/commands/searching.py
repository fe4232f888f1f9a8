"""Matchers and time ranges on the command line."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import wraps
from typing import Any

import click

from app.base.errors import Invalid
from app.domain.matching.names import CONTAINS
from app.domain.policies.matcher_notation import read_matcher, read_matchers, write_matchers
from tocsin.remote.session import Command
from tocsin.remote.terminal import Item

_WHEN = "Such as 2h, or '2027-01-04 22:00' in the local time zone."


def search_options(command: Command) -> Command:
    """The command gets `match`, `since` and `until`, as the API takes them."""

    @click.argument("matchers", nargs=-1)
    @click.option("--match", default="", help="A whole search, as in the console.")
    @click.option("--since", help=_WHEN)
    @click.option("--until", help=_WHEN)
    @wraps(command)
    def run(matchers: tuple[str, ...], match: str, since: str, until: str, **others: Any) -> None:
        whole = write_matchers([*matchers_in(matchers), *read_matchers(match)])
        command(match=whole or None, since=_moment(since), until=_moment(until), **others)

    return run


def matchers_in(arguments: Iterable[str]) -> list[dict[str, str]]:
    return [matcher for argument in arguments for matcher in _read_argument(argument)]


def title_of(alert: Item) -> str:
    return f"{alert['name']} ({alert['subject']})" if alert["subject"] else str(alert["name"])


def _read_argument(argument: str) -> list[dict[str, str]]:
    """The shell removes the quotes from summary="Disk full", so there the words are the value."""
    with suppress(Invalid):
        matchers = read_matchers(argument)
        has_words_only_after = matchers[1:] and all(one["op"] == CONTAINS for one in matchers[1:])
        is_unquoted = '"' not in argument
        if not (has_words_only_after and is_unquoted and matchers[0]["op"] != CONTAINS):
            return matchers
    return [read_matcher(argument)]


def _moment(text: str | None) -> str | None:
    """Anything but a time is left for the server to read, or to refuse."""
    with suppress(ValueError, OverflowError):
        return text and datetime.fromisoformat(text).astimezone().isoformat()
    return text
