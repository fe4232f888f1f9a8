"""Reading monitors and changing their parameters."""

from datetime import datetime, timedelta
from typing import Any, TypedDict

from sqlalchemy import func, select

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.errors import Invalid, NotFound
from app.base.spelling import did_you_mean
from app.domain.config import kinds
from app.domain.config.kinds import Spec
from app.domain.config.snapshot import Config
from app.domain.config.unreadable import without_unknown_fields
from app.domain.watches.monitor import Monitor, MonitorSettings
from app.resources.service import Resource
from app.resources.warnings import warnings_about_items
from app.store import configuration as store
from app.store.managed_items import read_managed_items, warning_about
from app.store.paging import Page
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.sources import listening
from app.store.tables.sweeps import sweeps
from app.store.tables.watch import evaluator, monitor_watches
from app.watch.monitors.catalogue import monitors_under

LATE_AFTER_INTERVALS = 3


class MonitorView(TypedDict):
    name: str
    description: str
    enabled: bool
    comparison: str
    threshold: float
    unit: str
    duration: timedelta
    severity: str
    source_state: str | None
    source_detail: str
    pending: int
    firing: int
    managed_by: str | None
    warnings: list[str]
    actions: dict[str, Action]


class EvaluatorStatus(TypedDict):
    enabled: bool
    is_late: bool
    evaluated_at: datetime | None
    seconds: float | None
    worker: str | None


class Parameters(Resource[MonitorSettings]):
    """What a configuration file says of monitors. Deleting an item restores the defaults."""

    kind = kinds.MONITOR

    def validate(self, item: MonitorSettings) -> None:
        if item.name not in (known := monitors_under(Config(0, {}))):
            raise Invalid("name", f"There is no such monitor.{did_you_mean(item.name, known)}")


monitor_settings = Parameters()


@transactional
def list_monitors(work: UnitOfWork, actor: Actor) -> Page[MonitorView]:
    actor.require(Permission.VIEW)
    items = _present(work, actor, list(monitors_under(work.config()).values()))
    return {"items": items, "next_cursor": None, "total": len(items)}


@transactional
def get_monitor(work: UnitOfWork, actor: Actor, name: str) -> MonitorView:
    actor.require(Permission.VIEW)
    return _present(work, actor, [_find(work.config(), name)])[0]


def update_monitor(runtime: Runtime, actor: Actor, name: str, changes: Spec) -> MonitorView:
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
    monitor = get_monitor(runtime, actor, name)
    if monitor["managed_by"] is not None:
        monitor["warnings"].insert(0, warning_about(name, monitor["managed_by"]))
    return monitor


def evaluator_status(work: UnitOfWork) -> EvaluatorStatus:
    interval = work.runtime.settings.evaluate_interval
    last = work.execute(select(*evaluator.c["evaluated_at", "seconds", "worker"])).first()
    evaluated_at, seconds, worker = last or (None, None, None)
    age = work.now() - (evaluated_at or _first_expected_at(work))
    is_late = bool(interval) and age > LATE_AFTER_INTERVALS * interval
    return {
        "evaluated_at": evaluated_at,
        "seconds": seconds,
        "worker": worker,
        "enabled": bool(interval),
        "is_late": is_late,
    }


def _first_expected_at(work: UnitOfWork) -> datetime:
    """For an evaluator that has never finished: when it first began, or else the API did."""
    first_run = select(sweeps.c.finished_at).where(sweeps.c.name == "monitors").scalar_subquery()
    moment: datetime = work.execute(
        select(func.coalesce(first_run, listening.c.since))
    ).scalar_one()
    return moment


def _find(config: Config, name: str) -> Monitor[Any]:
    monitor = monitors_under(config).get(name)
    if monitor is None:
        raise NotFound(f"There is no monitor named {name}. GET /api/v1/monitors lists them.")
    return monitor


def _present(work: UnitOfWork, actor: Actor, monitors: list[Monitor[Any]]) -> list[MonitorView]:
    sources = work.execute(select(evaluator.c.sources)).scalar() or {}
    counted = select(
        monitor_watches.c.monitor, func.count(), func.count(monitor_watches.c.fired_as)
    ).group_by(monitor_watches.c.monitor)
    counts = {name: (watched, firing) for name, watched, firing in work.execute(counted)}
    origins = read_managed_items(work, kinds.MONITOR.name)
    names = [monitor.name for monitor in monitors]
    warnings = warnings_about_items(work, work.config(), kinds.MONITOR.name, names)
    views: list[MonitorView] = []
    for monitor in monitors:
        state, detail = sources.get(monitor.name, (None, "It has not been evaluated yet."))
        watched, firing = counts.get(monitor.name, (0, 0))
        views.append(
            {
                "name": monitor.name,
                "description": monitor.description,
                "enabled": monitor.enabled,
                "comparison": monitor.comparison,
                "threshold": monitor.threshold,
                "unit": monitor.unit,
                "duration": monitor.duration,
                "severity": monitor.severity,
                "source_state": state,
                "source_detail": detail,
                "pending": watched - firing,
                "firing": firing,
                "managed_by": origins.get((kinds.MONITOR.name, monitor.name)),
                "warnings": warnings[monitor.name],
                "actions": {"configure": actor.action(Permission.CONFIGURE)},
            }
        )
    return views
