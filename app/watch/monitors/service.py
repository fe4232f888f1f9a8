"""Reading monitors and changing their parameters."""

from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from app.access import audit
from app.access.roles import Actor, Permission
from app.base.errors import Invalid, NotFound
from app.base.spelling import did_you_mean
from app.domain.config import kinds
from app.domain.config.kinds import Spec
from app.domain.config.snapshot import Config
from app.domain.config.unreadable import without_unknown_fields
from app.domain.watches.monitor import Monitor, MonitorSettings
from app.resources.service import Resource
from app.store import configuration as store
from app.store.managed_items import read_managed_items, warned_if_managed
from app.store.paging import View
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.monitors import evaluator, monitor_watches
from app.store.tables.sources import listening
from app.store.tables.sweeps import sweeps
from app.watch.monitors.catalogue import monitors_under

LATE_AFTER_INTERVALS = 3


class Parameters(Resource[MonitorSettings]):
    """What a configuration file says of monitors. Deleting an item restores the defaults."""

    kind = kinds.MONITOR

    def validate(self, item: MonitorSettings) -> None:
        if item.name not in (known := monitors_under(Config(0, {}))):
            raise Invalid("name", f"There is no such monitor.{did_you_mean(item.name, known)}")


monitor_settings = Parameters()


@transactional
def list_monitors(work: UnitOfWork, actor: Actor) -> View:
    actor.require(Permission.VIEW)
    items = _present(work, actor, list(monitors_under(work.config()).values()))
    return {"items": items, "next_cursor": None, "total": len(items)}


@transactional
def get_monitor(work: UnitOfWork, actor: Actor, name: str) -> View:
    actor.require(Permission.VIEW)
    return _present(work, actor, [_find(work.config(), name)])[0]


def update_monitor(runtime: Runtime, actor: Actor, name: str, changes: Spec) -> View:
    """A null puts a parameter back to its default."""
    actor.require(Permission.CONFIGURE)

    def save(work: UnitOfWork) -> None:
        config = store.begin_change(work, runtime.configs)
        _find(config, name)
        stored = config.stored_of(kinds.MONITOR.name).get(name) or MonitorSettings(name)
        before = without_unknown_fields(kinds.MONITOR, monitor_settings.spec_of(stored))
        merged = {**before, **changes, "name": name}
        spec = kinds.MONITOR.dump(kinds.MONITOR.load(merged))
        store.save(work, kinds.MONITOR, name, spec, config.revision + 1)
        audit.record(work, actor, "alert.monitor.update", name, **spec)

    runtime.run(save)
    return warned_if_managed(get_monitor(runtime, actor, name))


def evaluator_status(work: UnitOfWork) -> View:
    interval = work.runtime.settings.evaluate_interval
    last = work.execute(select(*evaluator.c["evaluated_at", "seconds", "worker"])).first()
    shown = last._asdict() if last else dict.fromkeys(("evaluated_at", "seconds", "worker"))
    age = work.now() - (last.evaluated_at if last else _first_expected_at(work))
    is_late = bool(interval) and age > LATE_AFTER_INTERVALS * interval
    return {**shown, "enabled": bool(interval), "is_late": is_late}


def _first_expected_at(work: UnitOfWork) -> datetime:
    """For an evaluator that has never finished: when it first began, or else the API did."""
    first_pass = select(sweeps.c.finished_at).where(sweeps.c.name == "monitors").scalar_subquery()
    moment: datetime = work.execute(
        select(func.coalesce(first_pass, listening.c.since))
    ).scalar_one()
    return moment


def _find(config: Config, name: str) -> Monitor[Any]:
    monitor = monitors_under(config).get(name)
    if monitor is None:
        raise NotFound(f"There is no monitor named {name}. GET /api/v1/monitors lists them.")
    return monitor


def _present(work: UnitOfWork, actor: Actor, monitors: list[Monitor[Any]]) -> list[View]:
    sources = work.execute(select(evaluator.c.sources)).scalar() or {}
    counted = select(
        monitor_watches.c.monitor, func.count(), func.count(monitor_watches.c.fired_as)
    ).group_by(monitor_watches.c.monitor)
    counts = {name: (watched, firing) for name, watched, firing in work.execute(counted)}
    marks, views = read_managed_items(work, kinds.MONITOR.name), []
    for monitor in monitors:
        state, detail = sources.get(monitor.name, (None, "It has not been evaluated yet."))
        watched, firing = counts.get(monitor.name, (0, 0))
        standing = {"pending": watched - firing, "firing": firing}
        source = {"source_state": state, "source_detail": detail}
        actions = {"configure": actor.action(Permission.CONFIGURE)}
        origin = {"managed_by": marks.get((kinds.MONITOR.name, monitor.name))}
        views.append({**vars(monitor), **source, **standing, **origin, "actions": actions})
    return views
