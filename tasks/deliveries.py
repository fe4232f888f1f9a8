"""The delivery task, and the threads that stand in for it when Redis or PostgreSQL is down."""

import threading
import time
from datetime import UTC, datetime
from functools import cache
from typing import Any

import structlog
from celery import bootsteps, signals

from app.delivery.database_outage import DatabaseWatch
from app.delivery.dispatcher import ROUND_SECONDS, Dispatcher
from app.store.runtime import WorkerTask
from tasks.celery import app
from tasks.process import in_each_task_process, runtime

log = structlog.get_logger()

QUEUE = "deliveries"
DATABASE_CHECK_SECONDS = 5


@app.task(name=WorkerTask.DELIVERIES.value)
def drain() -> None:
    # Briefly, so that a receiver which hangs cannot keep this process from its next wake-up.
    _dispatcher().drain(ROUND_SECONDS)


@cache
def _dispatcher() -> Dispatcher:
    dispatcher = Dispatcher(runtime())
    threading.Thread(target=dispatcher.keep_polling, name="outbox", daemon=True).start()
    return dispatcher


@in_each_task_process
def _start_polling() -> None:
    if QUEUE in app.amqp.queues.consume_from:
        _dispatcher()


class WatchDatabase(bootsteps.StartStopStep):
    """In the worker's main process, so that it speaks once however many children it has."""

    requires = ("celery.worker.components:Pool",)

    def start(self, worker: Any) -> None:
        if QUEUE in app.amqp.queues.consume_from:
            threading.Thread(target=_watch_database, name="database-watch", daemon=True).start()


def _watch_database() -> None:
    watch = DatabaseWatch(runtime())
    while True:
        try:
            watch.check(datetime.now(UTC))
        except Exception:
            log.exception("watching the database failed")
        time.sleep(DATABASE_CHECK_SECONDS)


app.steps["worker"].add(WatchDatabase)


@signals.worker_process_shutdown.connect
@signals.worker_shutdown.connect
def _stop(**_: Any) -> None:
    if _dispatcher.cache_info().currsize:
        _dispatcher().stop()
