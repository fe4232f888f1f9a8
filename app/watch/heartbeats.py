"""Configuring heartbeats, and firing when a ping is late or a run hangs."""

from datetime import datetime
from typing import NotRequired, TypedDict, cast

from msgspec.structs import replace
from sqlalchemy import delete, or_, select

from app.access.roles import Actor, Permission
from app.base.clock import format_moment
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, RESOLVED
from app.domain.watches.heartbeat import Heartbeat
from app.domain.watches.history import extended, results_in
from app.domain.watches.pings import watched_since, without_forgotten
from app.pipeline.service import raise_events
from app.resources.token_rotation import ResourceWithToken
from app.store.credentials import hook_keys
from app.store.db import NOW
from app.store.paging import Page, PageRequest, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.sweeps.run import SweepRun
from app.store.tables.watch import heartbeat_pings, heartbeat_times
from app.watch.heartbeat_times import Times, is_firing, read_times, save_times


class HeartbeatDetails(TypedDict):
    firing: bool
    history: list[str]
    last_ping_at: NotRequired[datetime | None]
    late_at: NotRequired[datetime]
    running_since: NotRequired[datetime | None]
    last_run_seconds: NotRequired[float | None]
    # For those with the configure permission.
    ping_path: NotRequired[str]


class PingView(TypedDict):
    id: int
    heartbeat: str
    received_at: datetime
    kind: str
    exit_status: int | None
    rid: str | None
    run_seconds: float | None
    output: str


class Heartbeats(ResourceWithToken[Heartbeat]):
    kind = kinds.HEARTBEAT

    def saved(self, work: UnitOfWork, item: Heartbeat) -> None:
        """Its clock starts when it is created, so a job that never runs at all is noticed."""
        now = work.now()
        times = read_times(work, item.name, lock=True) or Times(item.name, now, late_at=now)
        times.late_at = item.late_after(times.counts_from)
        save_times(work, item, times)

    def removing(self, work: UnitOfWork, config: Config, item: Heartbeat) -> None:
        super().removing(work, config, item)
        work.execute(delete(heartbeat_times).where(heartbeat_times.c.name == item.name))
        work.execute(delete(heartbeat_pings).where(heartbeat_pings.c.heartbeat == item.name))
        heartbeat = config.heartbeats.get(item.name) or Heartbeat(name=item.name)
        if is_firing(work, heartbeat):
            raise_events(work, [heartbeat.event(RESOLVED, "was deleted")], config)

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Heartbeat
    ) -> HeartbeatDetails:
        times = read_times(work, item.name, lock=False)
        shown: HeartbeatDetails = {
            "firing": is_firing(work, item),
            "history": results_in(times.history if times else ""),
        }
        if times:
            runs = without_forgotten(times.runs, item.grace, work.now())
            shown["last_ping_at"] = times.last_ping_at
            shown["late_at"] = min(times.late_at, times.hangs_at or times.late_at)
            shown["running_since"] = min((run.started_at for run in runs), default=None)
            shown["last_run_seconds"] = times.last_run_seconds
        if actor.may(Permission.CONFIGURE):
            token = hook_keys(work.runtime.keyring, config).ping_tokens[item.name][0]
            shown["ping_path"] = f"/ping/{token}"
        return shown


heartbeats = Heartbeats()


@transactional
def list_pings(work: UnitOfWork, actor: Actor, name: str, page: PageRequest) -> Page[PingView]:
    actor.require(Permission.VIEW)
    heartbeats.find_stored(work.config(), name)
    query = select(heartbeat_pings).where(heartbeat_pings.c.heartbeat == name)
    return read_page(work, query, page, lambda row: cast(PingView, row._asdict()))


def fire_late_heartbeats(sweep_run: SweepRun) -> None:
    is_overdue = or_(heartbeat_times.c.late_at <= NOW, heartbeat_times.c.hangs_at <= NOW)
    sweep_run.each(select(heartbeat_times.c.name).where(is_overdue), _record_missed_ping)


def _record_missed_ping(work: UnitOfWork, name: str) -> None:
    times = read_times(work, name, lock=True)
    heartbeat, now = work.config().heartbeats.get(name), work.now()
    # One that is unreadable cannot be pinged, so it is not late.
    if times is None or heartbeat is None:
        return
    is_late, is_hung = times.late_at <= now, times.hangs_at is not None and times.hangs_at <= now
    if not (is_late or is_hung):
        return
    was_firing = is_firing(work, heartbeat)
    if not was_firing:
        raise_events(work, [heartbeat.event(FIRING, _trouble_of(times, now, is_hung=is_hung))])
    if is_late or not was_firing:
        times.history = extended(times.history, "down")
    if is_late:
        # If someone closes the alert, it fires again when the next ping is missed.
        times.late_at = heartbeat.late_after(now)
    times.runs = [
        replace(run, is_reported=True) if run.unfinished_since + heartbeat.grace <= now else run
        for run in times.runs
    ]
    save_times(work, heartbeat, times)


def _trouble_of(times: Times, now: datetime, *, is_hung: bool) -> str:
    if since := watched_since(times.runs):
        unfinished = f"started at {format_moment(since, now)} UTC and has not finished"
        return unfinished if is_hung else f"is late: it {unfinished}"
    if times.last_ping_at is None:
        return "is late: it has never pinged"
    return f"is late: it last pinged at {format_moment(times.last_ping_at, now)} UTC"
