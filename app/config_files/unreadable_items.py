"""Listing and deleting unreadable items of any kind, even a kind that this release lacks."""

from app.access import audit
from app.access.roles import Actor, Permission
from app.base.errors import NotFound
from app.config_files.document import SECTIONS
from app.config_files.sections import section_of
from app.domain.config import kinds
from app.domain.config.unreadable import UnreadableItem
from app.resources.service import UnreadableView, present_unreadable
from app.resources.token_rotation import save_rotation_count
from app.store import configuration as store
from app.store.managed_items import read_managed_items, unmark
from app.store.paging import Page
from app.store.runtime import Runtime, UnitOfWork, transactional


class UnreadableViewWithKind(UnreadableView):
    kind: str


@transactional
def list_unreadable(work: UnitOfWork, actor: Actor) -> Page[UnreadableViewWithKind]:
    actor.require(Permission.VIEW)
    managed_by, stored = read_managed_items(work), work.config().unreadable
    items: list[UnreadableViewWithKind] = []
    for _, item in sorted(stored.items()):
        view = present_unreadable(actor, item, _permission_for(item), managed_by)
        if resource := SECTIONS.get(section_of(item.kind)):
            view["stored"] = resource.shown_to(actor, item.spec)
        items.append({"kind": item.kind, **view})
    return {"items": items, "next_cursor": None, "total": len(items)}


def delete_unreadable(runtime: Runtime, actor: Actor, kind: str, name: str) -> None:
    actor.require(Permission.CONFIGURE)

    def delete(work: UnitOfWork) -> None:
        config = store.begin_change(work, runtime.configs)
        if (item := config.unreadable.get((kind, name))) is None:
            raise NotFound(f"There is no unreadable {kind} named {name}.")
        if resource := SECTIONS.get(section_of(kind)):
            resource.delete_within(work, actor, config, name)
            return
        actor.require(_permission_for(item))
        if kind == kinds.ROTATION.name:
            # Without its count, a retired token would work again. No count exceeds the revision.
            count = item.stand_in.count if item.stand_in else config.revision + 1
            save_rotation_count(work, config, name, count)
        else:
            store.remove(work, kind, name, config.revision + 1)
            unmark(work, kind, name)
        audit.record(work, actor, "alert.config.delete", f"{kind} {name}")

    runtime.run(delete)


def _permission_for(item: UnreadableItem) -> Permission:
    resource = SECTIONS.get(section_of(item.kind))
    return resource.permission_to_change(item) if resource else Permission.EXECUTE
