"""Creating, reading, changing and deleting any kind of named configuration."""

from collections.abc import Callable
from typing import ClassVar, Generic, Protocol, TypeVar

from sqlalchemy import select

from app.access import audit
from app.access.roles import Actor, Permission
from app.config import store
from app.config.exporting import without_defaults
from app.config.kinds import ConfigKind, Spec
from app.config.marks import ItemId, read_marks, unmark, warned_if_managed, warning_about
from app.config.references import check_references, check_unused
from app.config.snapshot import Config
from app.config.tables import config_items
from app.errors import Conflict, Invalid, NotFound
from app.matching.fields import digest_of_values
from app.paging import PageRequest, View, read_page
from app.runtime import Runtime, Work
from app.spelling import did_you_mean


class Named(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=Named)


class Resource(Generic[Item]):
    """The service for one kind. A feature overrides the hooks at the end."""

    kind: ConfigKind
    permission: ClassVar[Permission] = Permission.CONFIGURE

    def list(self, runtime: Runtime, actor: Actor, page: PageRequest) -> View:
        actor.require(Permission.VIEW)

        def read(work: Work) -> View:
            config = work.config()
            items = config.items_of(self.kind.name)
            query = select(config_items.c.id, config_items.c.name).where(
                config_items.c.kind == self.kind.name, store.part_of(config.revision)
            )
            marks = read_marks(work, self.kind.name)
            return read_page(
                work,
                query,
                page,
                lambda row: self._present(work, actor, config, items[row.name], marks),
            )

        return runtime.run(read)

    def get(self, runtime: Runtime, actor: Actor, name: str) -> View:
        actor.require(Permission.VIEW)

        def read(work: Work) -> View:
            config = work.config()
            marks = read_marks(work, self.kind.name)
            return self._present(work, actor, config, self.find(config, name), marks)

        return runtime.run(read)

    def create(self, runtime: Runtime, actor: Actor, spec: Spec) -> View:
        actor.require(self.permission)
        item: Item = self.kind.load(spec)

        def must_be_new(config: Config) -> None:
            if item.name in config.items_of(self.kind.name):
                raise Conflict(
                    f"A {self.kind.name} named {item.name} exists. Change it with PATCH,"
                    " or choose another name."
                )

        return self._save(runtime, actor, item, "create", must_be_new)

    def update(self, runtime: Runtime, actor: Actor, name: str, changes: Spec) -> View:
        """Replace the fields given, and keep the rest."""
        actor.require(self.permission)
        before = self.kind.dump(self.find(runtime.current_config(), name))
        return self.replace(
            runtime, actor, name, self.merged(before, changes), self.version_of(before)
        )

    def replace(self, runtime: Runtime, actor: Actor, name: str, spec: Spec, version: str) -> View:
        """`version` is that of the item which the caller read."""
        actor.require(self.permission)
        item: Item = self.kind.load(spec)
        if item.name != name:
            raise Invalid("name", f"A name cannot change. Create a new {self.kind.name} instead.")

        def must_be_unchanged(config: Config) -> None:
            actor.require(self.permission_to_save(self.find(config, name)))
            if self.version_of(self.kind.dump(self.find(config, name))) != version:
                raise Conflict(f"Someone else just changed {name}. Read it, and try again.")

        return warned_if_managed(self._save(runtime, actor, item, "update", must_be_unchanged))

    def version_of(self, whole: Spec) -> str:
        return digest_of_values([whole])

    def editable(self, runtime: Runtime, actor: Actor, name: str) -> tuple[Spec, str]:
        """An item without its defaults, and its version."""
        actor.require(Permission.VIEW)
        item = self.find(runtime.current_config(), name)
        return without_defaults(self.kind, item), self.version_of(self.kind.dump(item))

    def delete(self, runtime: Runtime, actor: Actor, name: str) -> str | None:
        """Returns a warning if a file manages it."""
        actor.require(self.permission)

        def delete(work: Work) -> str | None:
            config = store.begin_change(work, runtime.configs)
            item = self.find(config, name)
            actor.require(self.permission_to_save(item))
            check_unused(config, [(self.kind.name, name)])
            origin = self.erase(work, config, item)
            audit.record(work, actor, f"alert.{self.kind.name}.delete", name)
            return origin and warning_about(name, origin)

        return runtime.run(delete)

    def write(self, work: Work, before: Config, item: Item) -> None:
        store.save(work, self.kind, item.name, self.kind.dump(item), before.revision + 1)
        self.saved(work, item)

    def erase(self, work: Work, before: Config, item: Item) -> str | None:
        """Returns the file that managed it, if one did."""
        self.removing(work, before, item)
        store.remove(work, self.kind, item.name, before.revision + 1)
        return unmark(work, self.kind.name, item.name)

    def find(self, config: Config, name: str) -> Item:
        item: Item | None = config.items_of(self.kind.name).get(name)
        if item is None:
            hint = did_you_mean(name, config.items_of(self.kind.name))
            raise NotFound(f"There is no {self.kind.name} named {name}.{hint}")
        return item

    def _save(
        self,
        runtime: Runtime,
        actor: Actor,
        item: Item,
        verb: str,
        precondition: Callable[[Config], None],
    ) -> View:
        actor.require(self.permission_to_save(item))
        self.check_itself(item)
        self.check_outside(runtime, item)
        spec = self.kind.dump(item)

        def save(work: Work) -> None:
            config = store.begin_change(work, runtime.configs)
            precondition(config)
            check_references(config, item)
            self.check_beside(runtime, config, item)
            self.write(work, config, item)
            audit.record(work, actor, f"alert.{self.kind.name}.{verb}", item.name, **spec)

        runtime.run(save)
        return self.get(runtime, actor, item.name)

    def _present(
        self, work: Work, actor: Actor, config: Config, item: Item, marks: dict[ItemId, str]
    ) -> View:
        return {
            **self.kind.dump(item),
            **self.details(work, actor, config, item),
            "managed_by": marks.get((self.kind.name, item.name)),
            "actions": self.actions(actor, item),
        }

    def permission_to_save(self, item: Item) -> Permission:
        return self.permission

    def merged(self, before: Spec, changes: Spec) -> Spec:
        return {**before, **changes}

    def check_itself(self, item: Item) -> None:
        """Refuse what the schema lets through. A stored item is not asked this again."""

    def check_outside(self, runtime: Runtime, item: Item) -> None:
        """Refuse an item for what it points at. This runs before the transaction: it may wait."""

    def check_beside(self, runtime: Runtime, config: Config, item: Item) -> None:
        """Refuse an item that clashes with others of its kind."""

    def saved(self, work: Work, item: Item) -> None:
        """Do what must commit together with the item."""

    def removing(self, work: Work, config: Config, item: Item) -> None:
        """Do what must commit together with a deletion."""

    def details(self, work: Work, actor: Actor, config: Config, item: Item) -> View:
        """What is shown beside the item's own fields."""
        return {}

    def actions(self, actor: Actor, item: Item) -> View:
        return {"configure": actor.action(self.permission_to_save(item))}
