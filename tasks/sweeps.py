"""One named task for each sweep."""

import threading
from collections.abc import Callable
from datetime import timedelta

import structlog
from celery import signals

from app.base.errors import Unavailable
from app.maintenance.sweeps import SWEEPS
from app.store.sweeps.lease import LeasedSweep
from app.store.sweeps.run import SweepRun
from tasks.broker import BROKER_ERRORS, queue_of
from tasks.celery import app
from tasks.overdue import OverdueSweeper
from tasks.process import in_each_task_process, runtime
from tasks.single_flight import single_flight

log = structlog.get_logger()


def _register(name: str, sweep: Callable[[SweepRun], None]) -> None:
    @app.task(name=f"sweeps.{name}")
    def tick(interval_seconds: float) -> None:
        try:
            with single_flight(name) as is_ours:
                if is_ours:
                    interval = timedelta(seconds=interval_seconds)
                    LeasedSweep(runtime(), name, interval, sweep).run_on_tick()
        except (Unavailable, *BROKER_ERRORS) as error:
            log.warning("sweep skipped until the next tick", sweep=name, error=str(error))


for _name, _sweep in SWEEPS.items():
    _register(_name, _sweep)


@in_each_task_process
def _watch_for_overdue_sweeps() -> None:
    intervals = {
        name: timedelta(seconds=entry["schedule"])
        for name, entry in app.conf.beat_schedule.items()
        if queue_of(entry["task"]) in app.amqp.queues.consume_from
    }
    if intervals:
        sweeper = OverdueSweeper(runtime(), intervals)
        threading.Thread(target=sweeper.keep_polling, name="overdue sweeps", daemon=True).start()


@signals.worker_shutting_down.connect
def _end_long_passes(**_: object) -> None:
    runtime().is_stopping.set()
