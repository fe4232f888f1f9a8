"""Records a heartbeat's pings, and fires or resolves its alert as they say."""

from datetime import datetime, timedelta

from sqlalchemy import delete, func, insert, select

from app.base.durations import format_elapsed
from app.base.errors import NotFound
from app.decide.model import input_of, received
from app.domain.events.model import FIRING, RESOLVED, Cause
from app.domain.watches.heartbeat import Heartbeat
from app.domain.watches.history import extended
from app.domain.watches.pings import (
    Ping,
    PingKind,
    after_end,
    after_start,
    find_run,
    output_of,
    without_forgotten,
)
from app.pipeline.service import process, raise_events
from app.store.credentials import hook_keys
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.watch import heartbeat_pings
from app.watch.heartbeat_times import Times, is_firing, read_times, save_times

PINGS_KEPT = 100


@transactional
def record_ping(work: UnitOfWork, token: str, ping: Ping) -> None:
    config = work.config()
    name = hook_keys(work.runtime.keyring, config).find_heartbeat(token)
    if name is None:
        raise NotFound("No heartbeat has this token. Copy its ping_path again.")
    output = output_of(ping, work.runtime.redactor(config)) if ping.body else ""
    # Locked, so that a ping and the sweep cannot change it at once.
    if (times := read_times(work, name, lock=True)) is None:
        return
    heartbeat, now, run_seconds = config.heartbeats[name], work.now(), None
    times.runs = without_forgotten(times.runs, heartbeat.grace, now)
    if ping.kind is PingKind.START:
        times.runs = after_start(times.runs, ping.rid, now)
    elif ping.kind is not PingKind.LOG:
        _end_run(heartbeat, times, ping, now)
        run_seconds = times.last_run_seconds
        if ping.kind is PingKind.FAILURE:
            _report_failure(work, heartbeat, _failure_of(ping, run_seconds), output)
        elif is_firing(work, heartbeat):
            raise_events(work, [heartbeat.event(RESOLVED, "pinged again")])
    save_times(work, heartbeat, times)
    _keep(work, name, ping, run_seconds, output)


def _end_run(heartbeat: Heartbeat, times: Times, ping: Ping, now: datetime) -> None:
    run = find_run(times.runs, ping.rid)
    times.last_run_seconds = (now - run.started_at).total_seconds() if run else None
    times.runs = after_end(times.runs, ping.rid)
    times.counted_at = heartbeat.counted_at(now, times.counts_from, run.started_at if run else None)
    times.last_ping_at, times.late_at = now, heartbeat.late_after(times.counted_at)
    times.history = extended(times.history, "up" if ping.kind is PingKind.SUCCESS else "down")


def _failure_of(ping: Ping, run_seconds: float | None) -> str:
    failure = f"exited with status {ping.exit_status}" if ping.exit_status else "reported a failure"
    if run_seconds is None:
        return failure
    return f"{failure} after {format_elapsed(timedelta(seconds=run_seconds))}"


def _report_failure(work: UnitOfWork, heartbeat: Heartbeat, failure: str, output: str) -> None:
    event = heartbeat.event(FIRING, failure, output)
    if not is_firing(work, heartbeat):
        raise_events(work, [event])
        return
    # The open alert shows the latest failure, and nobody is notified again.
    config = work.config()
    [latest] = received([event], work.runtime.redactor(config))
    process(work, config, [input_of(Cause.MEASURED, latest.key, latest.event)])


def _keep(work: UnitOfWork, name: str, ping: Ping, run_seconds: float | None, output: str) -> None:
    its_own = heartbeat_pings.c.heartbeat == name
    latest = work.execute(select(func.max(heartbeat_pings.c.id)).where(its_own)).scalar() or 0
    work.execute(
        insert(heartbeat_pings).values(
            heartbeat=name,
            id=latest + 1,
            received_at=work.now(),
            kind=ping.kind,
            exit_status=ping.exit_status,
            rid=ping.rid,
            run_seconds=run_seconds,
            output=output,
        )
    )
    is_old = heartbeat_pings.c.id <= latest + 1 - PINGS_KEPT
    work.execute(delete(heartbeat_pings).where(its_own, is_old))
