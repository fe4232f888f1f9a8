"""Creating, reading, changing and deleting any kind of named configuration."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Generic, Protocol, TypedDict, TypeVar, cast

from sqlalchemy import select

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.errors import Conflict, Invalid, NotFound
from app.base.fields import JsonObject
from app.base.spelling import did_you_mean
from app.domain.config.kinds import RULE, ConfigKind, Spec
from app.domain.config.snapshot import Config
from app.domain.config.unreadable import UnreadableItem, without_unknown_fields
from app.domain.matching.fields import digest_of_values
from app.domain.rules.model import Rule
from app.resources.exporting import without_defaults
from app.resources.references import check_references, check_unused
from app.resources.secret_destinations import check_secret_destinations
from app.resources.secret_sharing import check_secret_sharing
from app.resources.warnings import warnings_about_items
from app.store import configuration as store
from app.store.managed_items import (
    ItemId,
    read_managed_items,
    unmark,
    warned_if_managed,
    warning_about,
)
from app.store.paging import Page, PageRequest, read_page
from app.store.runtime import Runtime, UnitOfWork
from app.store.tables.config import config_items


class Named(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=Named)

# Any TypedDict fits this.
Details = Mapping[str, object]
# An item's fields, details, `warnings`, `managed_by` and `actions`. The keys depend on its kind.
ItemView = JsonObject


class UnreadableView(TypedDict):
    name: str
    unreadable: str
    stored: Spec
    managed_by: str | None
    actions: dict[str, Action]


class Resource(Generic[Item]):
    """The service for one kind. A feature overrides the hooks at the end."""

    kind: ConfigKind
    permission: ClassVar[Permission] = Permission.CONFIGURE

    def list(self, runtime: Runtime, actor: Actor, page: PageRequest) -> Page[ItemView]:
        actor.require(Permission.VIEW)

        def read(work: UnitOfWork) -> Page[ItemView]:
            config = work.config()
            items = config.stored_of(self.kind.name)
            query = select(config_items.c.id, config_items.c.name).where(
                config_items.c.kind == self.kind.name, store.part_of(config.revision)
            )
            rows = read_page(work, query, page, lambda row: items[row.name])
            return cast(
                Page[ItemView], {**rows, "items": self._present(work, actor, config, rows["items"])}
            )

        return runtime.run(read)

    def browse(
        self, runtime: Runtime, actor: Actor, text: str, page: PageRequest
    ) -> Page[ItemView]:
        """Those whose names contain `text`, by priority and name. The cursor is an offset."""
        actor.require(Permission.VIEW)

        def read(work: UnitOfWork) -> Page[ItemView]:
            config = work.config()
            stored = config.stored_of(self.kind.name).values()
            found = sorted((one for one in stored if text.lower() in one.name.lower()), key=_rank)
            start = page.cursor or 0
            end = start + page.limit
            shown = self._present(work, actor, config, found[start:end])
            next_cursor = str(end) if end < len(found) else None
            return {"items": shown, "next_cursor": next_cursor, "total": len(found)}

        return runtime.run(read)

    def get(self, runtime: Runtime, actor: Actor, name: str) -> ItemView:
        actor.require(Permission.VIEW)

        def read(work: UnitOfWork) -> ItemView:
            config = work.config()
            return self._present(work, actor, config, [self.find_stored(config, name)])[0]

        return runtime.run(read)

    def create(self, runtime: Runtime, actor: Actor, spec: Spec) -> ItemView:
        actor.require(self.permission)
        item: Item = self.kind.load(spec)

        def must_be_new(config: Config) -> None:
            stored = config.stored_of(self.kind.name).get(item.name)
            if isinstance(stored, UnreadableItem):
                actor.require(self.permission_to_change(stored))
            elif stored is not None:
                raise Conflict(
                    f"A {self.kind.name} named {item.name} exists. Change it with PATCH,"
                    " or choose another name."
                )

        return self._save(runtime, actor, item, "create", must_be_new)

    def update(self, runtime: Runtime, actor: Actor, name: str, changes: Spec) -> ItemView:
        """Replace the fields given, and keep the rest."""
        actor.require(self.permission)
        stored = self.find_stored(runtime.current_config(), name)
        before = self.spec_of(stored)
        merged = self.merged(without_unknown_fields(self.kind, before), changes)
        return self.replace(runtime, actor, name, merged, self.version_of(before))

    def replace(
        self, runtime: Runtime, actor: Actor, name: str, spec: Spec, version: str
    ) -> ItemView:
        """`version` is that of the item which the caller read."""
        actor.require(self.permission)
        item: Item = self.kind.load(spec)
        if item.name != name:
            raise Invalid("name", f"A name cannot change. Create a new {self.kind.name} instead.")

        def must_be_unchanged(config: Config) -> None:
            stored = self.find_stored(config, name)
            actor.require(self.permission_to_change(stored))
            if self.version_of(self.spec_of(stored)) != version:
                raise Conflict(f"Someone else just changed {name}. Read it, and try again.")

        return warned_if_managed(self._save(runtime, actor, item, "update", must_be_unchanged))

    def spec_of(self, stored: Item | UnreadableItem) -> Spec:
        if isinstance(stored, UnreadableItem):
            return {**stored.spec, "name": stored.name}
        return self.kind.dump(stored)

    def short_spec_of(self, stored: Item | UnreadableItem) -> Spec:
        """Without the fields that have their defaults. An unreadable item is returned whole."""
        if isinstance(stored, UnreadableItem):
            return self.spec_of(stored)
        return without_defaults(self.kind, stored)

    def version_of(self, whole: Spec) -> str:
        return digest_of_values([whole])

    def editable(self, runtime: Runtime, actor: Actor, name: str) -> tuple[Spec, str]:
        """An item without its defaults, and its version."""
        actor.require(Permission.VIEW)
        item = self.find(runtime.current_config(), name)
        spec = self.shown_to(actor, without_defaults(self.kind, item))
        return spec, self.version_of(self.shown_to(actor, self.kind.dump(item)))

    def shown_to(self, actor: Actor, spec: Spec) -> Spec:
        return spec if actor.may(Permission.CONFIGURE) else self.concealed(spec)

    def delete(self, runtime: Runtime, actor: Actor, name: str) -> str | None:
        """Returns a warning if a file manages it."""
        actor.require(self.permission)
        return runtime.run(
            lambda work: self.delete_within(
                work, actor, store.begin_change(work, runtime.configs), name
            )
        )

    def delete_within(
        self, work: UnitOfWork, actor: Actor, before: Config, name: str
    ) -> str | None:
        stored = self.find_stored(before, name)
        actor.require(self.permission_to_change(stored))
        check_unused(before, [(self.kind.name, name)])
        origin = self.erase(work, before, stored)
        audit.record(work, actor, f"alert.{self.kind.name}.delete", name)
        return origin and warning_about(name, origin)

    def write(self, work: UnitOfWork, before: Config, item: Item) -> None:
        store.save(work, self.kind, item.name, self.kind.dump(item), before.revision + 1)
        self.saved(work, item)

    def erase(self, work: UnitOfWork, before: Config, stored: Item | UnreadableItem) -> str | None:
        """Returns the file that managed it, if one did."""
        self.removing(work, before, cast(Item, stored))
        store.remove(work, self.kind.name, stored.name, before.revision + 1)
        return unmark(work, self.kind.name, stored.name)

    def find(self, config: Config, name: str) -> Item:
        """An item that can be used."""
        stored = self.find_stored(config, name)
        if isinstance(stored, UnreadableItem):
            raise Conflict(f"{stored.sentence} Replace or delete it first.")
        return stored

    def find_stored(self, config: Config, name: str) -> Item | UnreadableItem:
        stored: Mapping[str, Item | UnreadableItem] = config.stored_of(self.kind.name)
        if name not in stored:
            raise NotFound(
                f"There is no {self.kind.name} named {name}.{did_you_mean(name, stored)}"
            )
        return stored[name]

    def _save(
        self,
        runtime: Runtime,
        actor: Actor,
        item: Item,
        verb: str,
        precondition: Callable[[Config], None],
    ) -> ItemView:
        actor.require(self.permission_to_save(item))
        self.validate(item)
        self.validate_destination(runtime, item)
        spec = self.concealed(self.kind.dump(item))

        def save(work: UnitOfWork) -> None:
            config = store.begin_change(work, runtime.configs)
            precondition(config)
            check_references(config, item)
            check_secret_sharing(work, config, item, config.items_of(self.kind.name).get(item.name))
            check_secret_destinations(work, actor, config, item)
            self.validate_conflicts(runtime, config, item)
            self.write(work, config, item)
            audit.record(work, actor, f"alert.{self.kind.name}.{verb}", item.name, **spec)

        runtime.run(save)
        return self.get(runtime, actor, item.name)

    def _present(
        self, work: UnitOfWork, actor: Actor, config: Config, items: Sequence[Item | UnreadableItem]
    ) -> builtins.list[ItemView]:
        kind = self.kind.name
        managed_by = read_managed_items(work, kind)
        warnings = warnings_about_items(work, config, kind, [item.name for item in items])
        readable = [item for item in items if not isinstance(item, UnreadableItem)]
        details = self.details_of_all(work, actor, config, readable)

        def view_of(item: Item | UnreadableItem) -> ItemView:
            if isinstance(item, UnreadableItem):
                view = present_unreadable(actor, item, self.permission_to_change(item), managed_by)
                return {**view, "stored": self.shown_to(actor, item.spec)}
            return {
                **self.shown_to(actor, self.kind.dump(item)),
                **details[item.name],
                "warnings": warnings[item.name],
                "managed_by": managed_by.get((kind, item.name)),
                "actions": self.actions(actor, item),
            }

        return [view_of(item) for item in items]

    def permission_to_change(self, stored: Item | UnreadableItem) -> Permission:
        if not isinstance(stored, UnreadableItem):
            return self.permission_to_save(stored)
        # No one can tell whether an unreadable rule runs jobs, or guards them.
        return Permission.EXECUTE if self.kind is RULE else self.permission

    def permission_to_save(self, item: Item) -> Permission:
        return self.permission

    def merged(self, before: Spec, changes: Spec) -> Spec:
        return {**before, **changes}

    def concealed(self, spec: Spec) -> Spec:
        """For the audit trail, and for readers who may not configure. `spec` may be partial."""
        return spec

    def validate(self, item: Item) -> None:
        """Checks beyond the schema's. They run on saving, not on loading a stored item."""

    def validate_destination(self, runtime: Runtime, item: Item) -> None:
        """Refuse an item for what it points at. This runs before the transaction: it may wait."""

    def validate_conflicts(self, runtime: Runtime, config: Config, item: Item) -> None:
        """Refuse an item that clashes with others of its kind."""

    def saved(self, work: UnitOfWork, item: Item) -> None:
        """Do what must commit together with the item."""

    def removing(self, work: UnitOfWork, config: Config, item: Item) -> None:
        """Do what must commit together with a deletion. Use only the name: it may be unreadable."""

    def details(self, work: UnitOfWork, actor: Actor, config: Config, item: Item) -> Details:
        """What is shown beside the item's own fields. An override returns its own TypedDict."""
        return {}

    def details_of_all(
        self, work: UnitOfWork, actor: Actor, config: Config, items: Sequence[Item]
    ) -> Mapping[str, Details]:
        """By name. Override this in place of `details` to read them together."""
        return {item.name: self.details(work, actor, config, item) for item in items}

    def actions(self, actor: Actor, item: Item) -> dict[str, Action]:
        return {"configure": actor.action(self.permission_to_save(item))}


def _rank(item: Named) -> tuple[bool, int, str]:
    """An unreadable item comes first, because it needs attention."""
    priority = item.priority if isinstance(item, Rule) else 0
    return not isinstance(item, UnreadableItem), priority, item.name


def present_unreadable(
    actor: Actor, item: UnreadableItem, permission: Permission, managed_by: dict[ItemId, str]
) -> UnreadableView:
    return {
        "name": item.name,
        "unreadable": item.problem,
        "stored": item.spec,
        "managed_by": managed_by.get((item.kind, item.name)),
        "actions": {"configure": actor.action(permission)},
    }
