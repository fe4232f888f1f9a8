"""What every client command has: the API, `--json`, and a way to show what it got."""

from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import click

from tocsin.options import data_dir_option
from tocsin.remote.api import Api, segment
from tocsin.remote.terminal import (
    Columns,
    Item,
    dim,
    print_fields,
    print_json,
    print_table,
    safe,
    say,
    warn,
)

Command = Callable[..., None]

USUAL_LIMIT = 50

_VERBS = {
    "ls": "list",
    "get": "show",
    "create": "add",
    "update": "edit",
    "delete": "remove",
    "rm": "remove",
    "ack": "acknowledge",
}


class Session:
    def __init__(self, data_dir: Path | None, as_json: bool) -> None:
        self._data_dir = data_dir
        self.as_json = as_json

    @cached_property
    def api(self) -> Api:
        return Api(self._data_dir)

    def show(self, item: Item) -> None:
        if self.as_json:
            print_json(item)
        else:
            print_fields(item)

    def report(self, answer: Item, sentence: str) -> None:
        """Say what was done."""
        for warning in answer.get("warnings") or ():
            warn(warning)
        if self.as_json:
            print_json(answer)
        else:
            say(safe(sentence))

    def show_list(self, path: str, columns: Columns, limit: int | None, **query: Any) -> None:
        page = self.api.page(path, limit, **query)
        if self.as_json:
            print_json(page)
        elif not page["items"]:
            say(f"No {path.lstrip('/')} to show.", err=True)
        else:
            print_table(page["items"], columns)
            if page["next_cursor"]:
                say(dim("There are more. Raise --limit to see them."), err=True)


class Noun(click.Group):
    """A command group that lists by default, and accepts common aliases for its verbs."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        verb = cmd_name if cmd_name in self.commands else _VERBS.get(cmd_name, cmd_name)
        return self.commands.get(verb)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_no_verb = not args or (args[0].startswith("-") and args[0] not in ("--help", "-h"))
        if has_no_verb and "list" in self.commands and not ctx.resilient_parsing:
            args = ["list", *args]
        return super().parse_args(ctx, args)


def with_session(command: Command) -> Command:
    @click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
    @data_dir_option
    @wraps(command)
    def run(*args: Any, as_json: bool, data_dir: Path | None, **kwargs: Any) -> None:
        as_json = as_json or click.get_current_context().find_root().params.get("as_json", False)
        command(Session(data_dir, as_json), *args, **kwargs)

    return run


limit_option = click.option(
    "--limit", "-n", default=USUAL_LIMIT, type=click.IntRange(1), help="The most to show."
)


class Id(click.IntRange):
    name = "id"

    def __init__(self) -> None:
        super().__init__(0, 10**18 - 1)


id_argument = click.argument("id", type=Id())


def add_list(noun: Noun, columns: Columns, filters: Mapping[str, Any]) -> None:
    """`filters` gives each one's choices, or its type."""

    def list_items(session: Session, limit: int, **query: Any) -> None:
        session.show_list(f"/{noun.name}", columns, limit, **query)

    command = limit_option(with_session(list_items))
    for name, values in reversed(list(filters.items())):
        command = filter_option(name, values)(command)
    noun.command("list", help=f"List {noun.name}, newest first.")(command)


def filter_option(name: str, values: Any) -> Callable[[Command], Command]:
    kind = click.Choice(values.split()) if isinstance(values, str) else values
    return click.option(f"--{name.removesuffix('_id')}", name, type=kind)


def add_show(noun: Noun, argument: Callable[[Command], Command] = id_argument) -> None:
    @noun.command("show", help="Show one.")
    @argument
    @with_session
    def show(session: Session, **given: object) -> None:
        [which] = given.values()
        session.show(session.api.get(f"/{noun.name}/{segment(which)}"))


def add_action(
    noun: Noun,
    verb: str,
    description: str,
    sentence: str,
    argument: Callable[[Command], Command] = id_argument,
) -> None:
    """Add a verb that posts an empty body. `sentence` is formatted with the answer."""

    @noun.command(verb, help=description)
    @argument
    @with_session
    def act(session: Session, **given: object) -> None:
        [which] = given.values()
        answer = session.api.post(f"/{noun.name}/{segment(which)}/{verb}")
        session.report(answer, sentence.format(**answer))
