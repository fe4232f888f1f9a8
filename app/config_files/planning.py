"""What applying a document would change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from app.access.roles import Actor
from app.config_files.document import SECTIONS, Entry, check_together
from app.config_files.own_contacts import with_own_contacts
from app.domain.config.kinds import Spec
from app.domain.config.snapshot import Config
from app.resources.exporting import without_defaults
from app.resources.references import check_unused
from app.resources.service import Resource
from app.store.managed_items import ItemId


class ChangeView(TypedDict):
    kind: str
    name: str
    action: str
    before: Spec
    after: Spec


class KeptView(TypedDict):
    kind: str
    name: str
    managed_by: str | None


@dataclass(frozen=True)
class Change:
    resource: Resource[Any]
    name: str
    before: Any
    # None for a deletion.
    entry: Entry | None

    def view(self, reader: Actor | None) -> ChangeView:
        """With no reader, it is for the audit trail."""
        kind = self.resource.kind
        if self.entry is None:
            action, before, after = "delete", self.resource.short_spec_of(self.before), {}
        elif self.before is None:
            action, before, after = "create", {}, without_defaults(kind, self.entry.item)
        else:
            action = "update"
            old, new = self.resource.spec_of(self.before), kind.dump(self.entry.item)
            before = {field: value for field, value in old.items() if value != new.get(field)}
            after = {field: value for field, value in new.items() if value != old.get(field)}
        shown = partial(self.resource.shown_to, reader) if reader else self.resource.concealed
        before, after = shown(before), shown(after)
        return ChangeView(kind=kind.name, name=self.name, action=action, before=before, after=after)


@dataclass(frozen=True)
class Plan:
    changes: list[Change]
    # As it would be afterwards.
    config: Config
    # Items that the document leaves out, and that stay.
    kept: list[KeptView]


def make_plan(
    config: Config, entries: list[Entry], managed_by: Mapping[ItemId, str], *, prune: bool
) -> Plan:
    """Pruning deletes only what a file has managed. What was made by hand stays."""
    entries = [with_own_contacts(entry, config) for entry in entries]
    changes = [change for entry in entries if (change := _change_by(entry, config))]
    deleted = []
    kept: list[KeptView] = []
    for resource, item in _left_out(config, {entry.id for entry in entries}):
        origin = managed_by.get((resource.kind.name, item.name))
        if prune and origin is not None:
            deleted.append(Change(resource, item.name, item, None))
        else:
            kept.append({"kind": resource.kind.name, "name": item.name, "managed_by": origin})
    after = config.changed(
        {
            (change.resource.kind.name, change.name): change.entry and change.entry.item
            for change in changes + deleted
        }
    )
    check_together(after, entries)
    check_unused(after, [(change.resource.kind.name, change.name) for change in deleted])
    return Plan(changes + deleted, after, kept)


def _change_by(entry: Entry, config: Config) -> Change | None:
    kind = entry.resource.kind
    before = config.stored_of(kind.name).get(entry.item.name)
    is_readable = before is not None and entry.id not in config.unreadable
    if is_readable and kind.dump(before) == kind.dump(entry.item):
        return None
    return Change(entry.resource, entry.item.name, before, entry)


def _left_out(config: Config, given: set[ItemId]) -> Iterator[tuple[Resource[Any], Any]]:
    for resource in SECTIONS.values():
        for name, item in sorted(config.stored_of(resource.kind.name).items()):
            if (resource.kind.name, name) not in given:
                yield resource, item
