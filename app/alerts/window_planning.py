"""Stores a window's next occurrences as silences in advance, so that each starts on time."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import delete, func, select, update

from app.alerts.silence_rows import add_silence
from app.domain.policies.window import Window
from app.store.db import Transaction
from app.store.tables.silences import silences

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
