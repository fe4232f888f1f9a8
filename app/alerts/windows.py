"""Maintenance windows. Their next occurrences are stored as silences, so each starts on time."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import TypedDict

from sqlalchemy import delete, func, select, update

from app.access.roles import Actor, Permission
from app.alerts.silences import add_silence
from app.base.errors import Invalid
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.policies.silence_request import missing_confirmation
from app.domain.policies.window import Window
from app.resources.service import Resource
from app.store import configuration as store
from app.store.db import Transaction
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import SilenceRow
from app.store.runtime import UnitOfWork, transactional
from app.store.sweeps.run import SweepRun
from app.store.tables.silences import silences


class WindowDetails(TypedDict):
    starts_at: datetime | None
    ends_at: datetime | None


class Occurrence(TypedDict):
    # That of its silence.
    id: int
    state: str
    starts_at: datetime
    ends_at: datetime
    ended_by: str | None
    silenced: int


class Windows(Resource[Window]):
    kind = kinds.WINDOW

    def validate(self, item: Window) -> None:
        if problem := missing_confirmation(item.matchers, item.confirm):
            raise Invalid("confirm", problem)

    def saved(self, work: UnitOfWork, item: Window) -> None:
        """An occurrence that someone cancelled or ended stays so."""
        now = work.now()
        periods = list(unplanned(item, None, now))
        called_off = _called_off(work, item, now) & {start for start, _ in periods}
        withdraw(work, item, now, keep=called_off)
        if item.enabled:
            plan(work, item, (period for period in periods if period[0] not in called_off))

    def removing(self, work: UnitOfWork, config: Config, item: Window) -> None:
        withdraw(work, item, work.now())

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Window
    ) -> WindowDetails:
        """The occurrence in progress, or else the next that no one has cancelled."""
        coming = _coming(work, item, work.now()) if item.enabled else None
        starts_at, ends_at = coming or (None, None)
        return {"starts_at": starts_at, "ends_at": ends_at}


windows = Windows()


PLANNED_AHEAD = 2

Period = tuple[datetime, datetime]


@transactional
def list_occurrences(
    work: UnitOfWork, actor: Actor, name: str, page: PageRequest
) -> Page[Occurrence]:
    actor.require(Permission.VIEW)
    now = work.now()
    query = select(silences).where(silences.c.window == name)
    found = read_page(work, query, page, lambda row: _present_occurrence(row, now))
    # The open one and those to come go first, the soonest on top. The past stays latest first.
    coming = [one for one in found["items"] if max(one["starts_at"], one["ends_at"]) > now]
    past = [one for one in found["items"] if one not in coming]
    found["items"] = sorted(coming, key=lambda one: one["starts_at"]) + past
    return found


def _present_occurrence(row: SilenceRow, now: datetime) -> Occurrence:
    if row.expires_at > now:
        state = "scheduled" if row.starts_at > now else "open"
    else:
        state = "cancelled" if row.expires_at < row.starts_at else "ended"
    return {
        "id": row.id,
        "state": state,
        "starts_at": row.starts_at,
        "ends_at": row.expires_at,
        "ended_by": row.ended_by,
        "silenced": row.swallowed,
    }


def _coming(tx: Transaction, window: Window, now: datetime) -> Period | None:
    """It is read from the silences, since they are what takes effect."""
    its_own = silences.c.window == window.name
    not_over = select(*silences.c["starts_at", "expires_at"]).where(
        its_own, silences.c.expires_at > now
    )
    if row := tx.execute(not_over.order_by(silences.c.starts_at).limit(1)).first():
        return row.starts_at, row.expires_at
    planned = tx.execute(select(func.max(silences.c.starts_at)).where(its_own)).scalar()
    after = max(planned or now, now)
    return next((period for period in window.occurrences(after) if period[0] > after), None)


def _called_off(tx: Transaction, window: Window, now: datetime) -> set[datetime]:
    """The starts of the occurrences that a person cancelled, and now if one ended the current."""
    current = next(window.occurrences(now), None)
    if current is None:
        return set()
    by_a_person = select(silences.c.starts_at).where(
        silences.c.window == window.name,
        silences.c.starts_at >= min(current[0], now),
        silences.c.ended_by != _author(window),
    )
    return {max(start, now) for start in tx.execute(by_a_person).scalars()}


def _author(window: Window) -> str:
    return f"window {window.name}"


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
    author = _author(window)
    for start, end in periods:
        add_silence(tx, window.matchers, window.comment, author, start, end, window=window.name)


def withdraw(
    tx: Transaction, window: Window, now: datetime, keep: Collection[datetime] = ()
) -> None:
    """End the window's current silence. Delete its future ones, unless they start at `keep`."""
    its_own = silences.c.window == window.name
    future = delete(silences).where(its_own, silences.c.starts_at > now)
    tx.execute(future.where(silences.c.starts_at.not_in(keep)))
    running = update(silences).where(its_own, silences.c.expires_at > now)
    tx.execute(running.values(expires_at=now, ended_by=_author(window)))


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
