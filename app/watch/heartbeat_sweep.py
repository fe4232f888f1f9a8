"""Fires for each heartbeat whose ping is late."""

from sqlalchemy import select, update

from app.base.clock import format_moment
from app.domain.events.model import FIRING
from app.domain.watches.history import extended
from app.pipeline.service import raise_events
from app.store.db import NOW
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.heartbeats import heartbeat_times
from app.watch.heartbeats import is_firing

_IS_LATE = heartbeat_times.c.late_at <= NOW


def fire_late_heartbeats(sweep_run: SweepRun) -> None:
    sweep_run.each(select(heartbeat_times.c.name).where(_IS_LATE), _record_missed_ping)


def _record_missed_ping(work: UnitOfWork, name: str) -> None:
    this_one = heartbeat_times.c.name == name
    locked = select(heartbeat_times).where(this_one, _IS_LATE).with_for_update(key_share=True)
    row = work.execute(locked).first()
    heartbeat, now = work.config().heartbeats.get(name), work.now()
    # One that is unreadable cannot be pinged, so it is not late.
    if row is None or heartbeat is None:
        return
    # If someone closes the alert, it fires again when the next ping is missed.
    missed = {"late_at": heartbeat.late_after(now), "history": extended(row.history, "down")}
    work.execute(update(heartbeat_times).where(this_one).values(missed))
    if not is_firing(work, heartbeat):
        last = row.last_ping_at and f"last pinged at {format_moment(row.last_ping_at, now)} UTC"
        raise_events(work, [heartbeat.event(FIRING, f"is late: it {last or 'has never pinged'}")])
