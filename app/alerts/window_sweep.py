"""Keeps each maintenance window's next occurrences planned."""

from app.alerts.window_planning import last_planned, plan, unplanned
from app.domain.config.snapshot import Config
from app.domain.policies.window import Window
from app.store import configuration as store
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun


def plan_windows(sweep_run: SweepRun) -> None:
    # A new revision makes every process reload, so check first whether one is needed.
    if sweep_run.run(_needs_planning):
        sweep_run.run(_plan_all)


def _needs_planning(work: UnitOfWork) -> bool:
    if not (windows := _enabled(work.config())):
        return False
    planned, now = last_planned(work), work.now()
    return any(any(unplanned(one, planned.get(one.name), now)) for one in windows)


def _plan_all(work: UnitOfWork) -> None:
    config = store.begin_change(work, work.runtime.configs)
    planned, now = last_planned(work), work.now()
    for window in _enabled(config):
        plan(work, window, unplanned(window, planned.get(window.name), now))


def _enabled(config: Config) -> list[Window]:
    return [window for window in config.items_of("window").values() if window.enabled]
