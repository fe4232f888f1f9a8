"""Configuring heartbeats, recording their pings, and firing when a ping is late."""

from datetime import datetime
from typing import NotRequired, TypedDict

from sqlalchemy import delete, select, update

from app.access.roles import Actor, Permission
from app.base.clock import format_moment
from app.base.errors import NotFound
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, RESOLVED, dedup_key
from app.domain.watches.heartbeat import Heartbeat
from app.domain.watches.history import extended, results_in
from app.pipeline.service import raise_events
from app.resources.token_rotation import ResourceWithToken
from app.store.alert_queries import is_open
from app.store.credentials import hook_keys
from app.store.db import NOW, upsert
from app.store.runtime import UnitOfWork, transactional
from app.store.sweeps.run import SweepRun
from app.store.tables.watch import heartbeat_times


class HeartbeatDetails(TypedDict):
    firing: bool
    history: list[str]
    last_ping_at: NotRequired[datetime | None]
    late_at: NotRequired[datetime]
    # For those with the configure permission.
    ping_path: NotRequired[str]


class Heartbeats(ResourceWithToken[Heartbeat]):
    kind = kinds.HEARTBEAT

    def saved(self, work: UnitOfWork, item: Heartbeat) -> None:
        """Its clock starts when it is created, so a job that never runs at all is noticed."""
        stored = select(heartbeat_times).where(heartbeat_times.c.name == item.name)
        row = work.execute(stored.with_for_update(key_share=True)).first()
        created_at, last_ping_at = (row.created_at, row.last_ping_at) if row else (work.now(), None)
        times = {
            "name": item.name,
            "created_at": created_at,
            "last_ping_at": last_ping_at,
            "late_at": item.late_after(last_ping_at or created_at),
            "history": row.history if row else "",
        }
        upsert(work, heartbeat_times, [times])

    def removing(self, work: UnitOfWork, config: Config, item: Heartbeat) -> None:
        super().removing(work, config, item)
        work.execute(delete(heartbeat_times).where(heartbeat_times.c.name == item.name))
        heartbeat = config.heartbeats.get(item.name) or Heartbeat(name=item.name)
        if is_firing(work, heartbeat):
            raise_events(work, [heartbeat.event(RESOLVED, "was deleted")], config)

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Heartbeat
    ) -> HeartbeatDetails:
        times = select(*heartbeat_times.c["last_ping_at", "late_at", "history"])
        row = work.execute(times.where(heartbeat_times.c.name == item.name)).first()
        shown: HeartbeatDetails = {
            "firing": is_firing(work, item),
            "history": results_in(row.history if row else ""),
        }
        if row:
            shown["last_ping_at"], shown["late_at"] = row.last_ping_at, row.late_at
        if actor.may(Permission.CONFIGURE):
            token = hook_keys(work.runtime.keyring, config).ping_tokens[item.name][0]
            shown["ping_path"] = f"/ping/{token}"
        return shown


@transactional
def record_ping(work: UnitOfWork, token: str, failure: str | None) -> None:
    config = work.config()
    name = hook_keys(work.runtime.keyring, config).find_heartbeat(token)
    if name is None:
        raise NotFound("No heartbeat has this token. Copy its ping_path again.")
    heartbeat, now = config.heartbeats[name], work.now()
    this_one = heartbeat_times.c.name == name
    # Locked, so that a ping and the sweep cannot change it at once.
    locked = select(heartbeat_times.c.history).where(this_one).with_for_update(key_share=True)
    if (history := work.execute(locked).scalar()) is None:
        return
    pinged = update(heartbeat_times).where(this_one).values(last_ping_at=now)
    history = extended(history, "up" if failure is None else "down")
    work.execute(pinged.values(late_at=heartbeat.late_after(now), history=history))
    was_firing = is_firing(work, heartbeat)
    if failure is not None and not was_firing:
        raise_events(work, [heartbeat.event(FIRING, failure)])
    elif failure is None and was_firing:
        raise_events(work, [heartbeat.event(RESOLVED, "pinged again")])


def is_firing(work: UnitOfWork, heartbeat: Heartbeat) -> bool:
    return bool(work.execute(select(is_open(dedup_key(heartbeat.event(FIRING, ""))))).scalar())


heartbeats = Heartbeats()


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
