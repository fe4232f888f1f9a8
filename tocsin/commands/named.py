"""The verbs that every kind of named configuration has."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from app.config_files.sections import kind_of
from tocsin.commands.field_options import FieldOptions
from tocsin.remote.api import Api, Failed, segment
from tocsin.remote.session import Command, Noun, Session, add_show, with_session
from tocsin.remote.terminal import Columns, Item, print_json, print_table, say, warn

Create = Callable[[Session, Item], None]


class NamedNoun(Noun):
    def __init__(self, section: str, description: str, columns: Columns) -> None:
        super().__init__(section, help=description)
        self.section, self.singular = section, kind_of(section)
        self.name_argument = click.argument("name", shell_complete=self._complete)
        self.fields = FieldOptions(section)
        self._add_list({"name": "name", **columns, "managed by": "managed_by"})
        add_show(self, self.name_argument)
        self._add_edit()

    def with_add_and_remove(self, create: Create | None = None) -> "NamedNoun":
        @self.command("add", help="Add one.", params=list(self.fields.options()))
        @click.argument("name")
        @with_session
        def add(session: Session, name: str, **given: Any) -> None:
            (create or self.create)(session, {"name": name, **self.fields.spec_of(given)})

        @self.command("remove", help="Delete one.")
        @self.name_argument
        @with_session
        def remove(session: Session, name: str) -> None:
            session.api.call("DELETE", self.path_of(name))
            session.report({"name": name}, f"Deleted {self.singular} {name}.")

        return self

    def create(self, session: Session, spec: Item) -> None:
        item = session.api.post(f"/{self.section}", spec)
        session.report(item, f"Added {self.singular} {spec['name']}.{address_of(session, item)}")

    def path_of(self, name: str) -> str:
        return f"/{self.section}/{segment(name)}"

    def verb(self, command: Command) -> click.Command:
        return self.command()(self.name_argument(with_session(command)))

    def _add_list(self, columns: Columns) -> None:
        @self.command("list", help=f"List {self.section}.")
        @with_session
        def list_items(session: Session) -> None:
            page = session.api.page(f"/{self.section}", None)
            if session.as_json:
                print_json(page)
            elif page["items"]:
                self._print_items(sorted(page["items"], key=lambda item: item["name"]), columns)
            else:
                say(
                    f"There are no {self.section}. See `tocsin {self.section} add --help`.",
                    err=True,
                )

    def _print_items(self, items: list[Item], columns: Columns) -> None:
        print_table([item for item in items if "unreadable" not in item], columns)
        for item in items:
            if "unreadable" in item:
                warn(f"The {self.singular} {item['name']} cannot be read: {item['unreadable']}")

    def _add_edit(self) -> None:
        description = "Change some fields. Use null to clear one."

        @self.command("edit", help=description, params=list(self.fields.options()))
        @self.name_argument
        @with_session
        def edit(session: Session, name: str, **given: Any) -> None:
            if not (changes := self.fields.spec_of(given)):
                raise click.UsageError("Give at least one field to change.")
            item = session.api.call("PATCH", self.path_of(name), json=changes)
            session.report(item, f"Changed {self.singular} {name}.")

    def _complete(self, ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
        with suppress(Failed):
            items = Api(ctx.params.get("data_dir")).page(f"/{self.section}", None)["items"]
            return sorted(item["name"] for item in items if item["name"].startswith(start))
        return []


def url_of(session: Session, item: Item) -> str | None:
    """Where a source or a heartbeat is posted to."""
    path = item.get("hook_path") or item.get("ping_path")
    return f"{session.api.url}{path}" if path else None


def address_of(session: Session, item: Item) -> str:
    """Its URL, as a further line."""
    url = url_of(session, item)
    return f"\nIts address is {url}" if url else ""
