"""Comparing, applying and exporting a whole configuration."""

from typing import TypedDict

from app.access import audit
from app.access.roles import Actor, Permission
from app.config_files.document import SECTIONS, Document, Entry, Problems, read_entries
from app.config_files.own_contacts import marks_of_contacts
from app.config_files.planning import ChangeView, KeptView, Plan, make_plan
from app.domain.config.snapshot import Config
from app.resources.secret_destinations import check_secret_destinations
from app.resources.secret_sharing import check_secret_sharing
from app.resources.warnings import warnings_about_config
from app.store import configuration as store
from app.store.managed_items import ItemId, mark, read_managed_items, unmark
from app.store.runtime import Runtime, UnitOfWork, transactional


class PlanView(TypedDict):
    changes: list[ChangeView]
    kept: list[KeptView]
    warnings: list[str]


@transactional
def export_config(work: UnitOfWork, actor: Actor) -> Document:
    actor.require(Permission.VIEW)
    config = work.config()
    return {
        section: [
            resource.shown_to(actor, resource.short_spec_of(item))
            for _, item in sorted(items.items())
        ]
        for section, resource in SECTIONS.items()
        if (items := config.stored_of(resource.kind.name))
    }


def diff_config(runtime: Runtime, actor: Actor, config: Document, prune: bool) -> PlanView:
    actor.require(Permission.VIEW)
    return _present(runtime, actor, plan_for(runtime, read_entries(config), prune))


def apply_config(
    runtime: Runtime, actor: Actor, config: Document, prune: bool, origin: str
) -> PlanView:
    """Apply it in one transaction. Applying what is already there writes nothing."""
    actor.require(Permission.CONFIGURE)
    entries = read_entries(config)
    plan = plan_for(runtime, entries, prune)
    _check_permitted(actor, plan)
    _validate_destinations_and_conflicts(runtime, plan)
    managed_by = runtime.run(read_managed_items)
    marks = {entry.id: origin for entry in entries} | marks_of_contacts(entries, origin)
    if not plan.changes and all(managed_by.get(item) == file for item, file in marks.items()):
        return _present(runtime, actor, plan)

    def apply(work: UnitOfWork) -> Plan:
        before = store.begin_change(work, runtime.configs)
        is_current = before.revision == plan.config.revision
        final = (
            plan
            if is_current
            else make_plan(before, entries, read_managed_items(work), prune=prune)
        )
        _check_permitted(actor, final)
        _check_secrets(work, actor, before, final)
        for change in final.changes:
            if change.entry is None:
                change.resource.erase(work, before, change.before)
            else:
                change.resource.write(work, before, change.entry.item)
        _save_marks(work, marks, origin)
        recorded = [change.view(None) for change in final.changes]
        audit.record(work, actor, "alert.config.apply", origin, changes=recorded)
        return final

    return _present(runtime, actor, runtime.run(apply))


def plan_for(runtime: Runtime, entries: list[Entry], prune: bool) -> Plan:
    config, managed_by = runtime.run(lambda work: (work.config(), read_managed_items(work)))
    return make_plan(config, entries, managed_by, prune=prune)


def _save_marks(work: UnitOfWork, marks: dict[ItemId, str | None], origin: str) -> None:
    mark(work, [item for item, file in marks.items() if file is not None], origin)
    for item in read_managed_items(work).keys() & marks.keys():
        if marks[item] is None:
            unmark(work, *item)


def _check_permitted(actor: Actor, plan: Plan) -> None:
    for change in plan.changes:
        for item in filter(None, (change.before, change.entry and change.entry.item)):
            actor.require(change.resource.permission_to_change(item))


def _validate_destinations_and_conflicts(runtime: Runtime, plan: Plan) -> None:
    problems = Problems()
    for entry in filter(None, (change.entry for change in plan.changes)):
        with problems.at(entry.section, entry.position):
            entry.resource.validate_destination(runtime, entry.item)
            entry.resource.validate_conflicts(runtime, plan.config, entry.item)
    problems.raise_any()


def _check_secrets(work: UnitOfWork, actor: Actor, before: Config, plan: Plan) -> None:
    problems = Problems()
    for change in plan.changes:
        if entry := change.entry:
            with problems.at(entry.section, entry.position):
                check_secret_sharing(work, plan.config, entry.item, change.before)
                check_secret_destinations(work, actor, before, entry.item)
    problems.raise_any()


def _present(runtime: Runtime, actor: Actor, plan: Plan) -> PlanView:
    return {
        "changes": [change.view(actor) for change in plan.changes],
        "kept": plan.kept,
        "warnings": warnings_about_config(runtime, plan.config),
    }
