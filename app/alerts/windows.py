"""Maintenance windows. Their next occurrences are stored as silences, so each starts on time."""

from collections.abc import Iterator
from datetime import datetime
from typing import TypedDict

from sqlalchemy import delete, func, select, update

from app.access.roles import Actor
from app.alerts.silences import add_silence
from app.base.errors import Invalid
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.policies.silence_request import missing_confirmation
from app.domain.policies.window import Window
from app.resources.service import Resource
from app.store import configuration as store
from app.store.db import Transaction
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.silences import silences


class WindowDetails(TypedDict):
    starts_at: datetime | None
    ends_at: datetime | None


class Windows(Resource[Window]):
    kind = kinds.WINDOW

    def validate(self, item: Window) -> None:
        if problem := missing_confirmation(item.matchers, item.confirm):
            raise Invalid("confirm", problem)

    def saved(self, work: UnitOfWork, item: Window) -> None:
        now = work.now()
        withdraw(work, item, now)
        if item.enabled:
            plan(work, item, unplanned(item, None, now))

    def removing(self, work: UnitOfWork, config: Config, item: Window) -> None:
        withdraw(work, item, work.now())

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Window
    ) -> WindowDetails:
        """The occurrence in progress, or else the next."""
        coming = next(item.occurrences(work.now()), None) if item.enabled else None
        starts_at, ends_at = coming or (None, None)
        return {"starts_at": starts_at, "ends_at": ends_at}


windows = Windows()


PLANNED_AHEAD = 2

Period = tuple[datetime, datetime]


def last_planned(tx: Transaction) -> dict[str, datetime]:
    """The start of each window's last silence. One that someone ended early still counts."""
    latest = select(silences.c.window, func.max(silences.c.starts_at)).group_by(silences.c.window)
    rows = tx.execute(latest.where(silences.c.window.is_not(None)))
    return dict(rows.all())


def unplanned(window: Window, planned: datetime | None, now: datetime) -> Iterator[Period]:
    """The current and the next few occurrences that have no silence yet."""
    in_progress, ahead = None, 0
    for start, end in window.occurrences(now):
        is_new = planned is None or start > planned
        if start <= now:
            in_progress = (now, end) if is_new else None
            continue
        if in_progress is not None:
            yield in_progress
            in_progress = None
        if is_new:
            yield start, end
        if (ahead := ahead + 1) == PLANNED_AHEAD:
            return


def plan(tx: Transaction, window: Window, periods: Iterator[Period]) -> None:
    for start, end in periods:
        author = f"window {window.name}"
        add_silence(tx, window.matchers, window.comment, author, start, end, window=window.name)


def withdraw(tx: Transaction, window: Window, now: datetime) -> None:
    """Delete the window's future silences, and end the current one."""
    its_own = silences.c.window == window.name
    tx.execute(delete(silences).where(its_own, silences.c.starts_at > now))
    running = update(silences).where(its_own, silences.c.expires_at > now)
    tx.execute(running.values(expires_at=now, ended_by=f"window {window.name}"))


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
