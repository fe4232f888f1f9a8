"""Keeps a worker's heartbeat in PostgreSQL, where it shows even while Redis is down."""

import threading
from contextlib import suppress
from functools import partial
from typing import Any

from celery import signals

from app.errors import Unavailable
from app.monitors import workers
from tasks.celery import app
from tasks.process import runtime

_is_stopping = threading.Event()


def _beat() -> None:
    queues = list(app.amqp.queues.consume_from)
    write = workers.sign_in
    while not _is_stopping.is_set():
        with suppress(Unavailable):
            runtime().run(partial(write, queues=queues))
            write = workers.beat
        _is_stopping.wait(runtime().settings.sweep_interval.total_seconds())
    with suppress(Unavailable):
        runtime().run(workers.sign_out)


_thread = threading.Thread(target=_beat, name="heartbeat", daemon=True)


@signals.worker_ready.connect
def _start(**_: Any) -> None:
    _thread.start()


@signals.worker_shutdown.connect
def _stop(**_: Any) -> None:
    _is_stopping.set()
    if _thread.is_alive():
        _thread.join()
