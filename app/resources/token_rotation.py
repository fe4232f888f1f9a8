"""Configuration that has a derived token, which can be replaced."""

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.resources.service import Item, ItemView, Resource
from app.store import configuration as store
from app.store.runtime import Runtime, UnitOfWork


class ResourceWithToken(Resource[Item]):
    def rotate(self, runtime: Runtime, actor: Actor, name: str) -> ItemView:
        actor.require(Permission.CONFIGURE)

        def rotate(work: UnitOfWork) -> None:
            before = store.begin_change(work, runtime.configs)
            self.find(before, name)
            self._retire_token(work, before, name)
            audit.record(work, actor, f"alert.{self.kind.name}.rotate", name)

        runtime.run(rotate)
        return self.get(runtime, actor, name)

    def removing(self, work: UnitOfWork, config: Config, item: Item) -> None:
        # A new item with the same name must not get the old token.
        self._retire_token(work, config, item.name)

    def actions(self, actor: Actor, item: Item) -> dict[str, Action]:
        return {**super().actions(actor, item), "rotate": actor.action(Permission.CONFIGURE)}

    def _retire_token(self, work: UnitOfWork, config: Config, name: str) -> None:
        count = config.rotation_count(self.kind.name, name) + 1
        save_rotation_count(work, config, f"{self.kind.name} {name}", count)


def save_rotation_count(work: UnitOfWork, config: Config, owner: str, count: int) -> None:
    """`owner` is a kind and a name, such as "source prod"."""
    rotation = kinds.ROTATION.dump(kinds.TokenRotation(owner, count))
    store.save(work, kinds.ROTATION, owner, rotation, config.revision + 1)
