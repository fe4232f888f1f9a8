"""Shows that a worker is alive, in PostgreSQL and in a file. Neither depends on Redis."""

import threading
from contextlib import suppress
from functools import partial
from typing import Any

from celery import bootsteps

from app.base.errors import Unavailable
from app.watch.monitors import workers
from tasks.celery import app
from tasks.liveness import touch_alive_file
from tasks.process import runtime

LONGEST_PAUSE_SECONDS = 10


class Heartbeat(bootsteps.StartStopStep):
    # After the pool has forked, and before the worker waits for the broker.
    requires = ("celery.worker.components:Pool",)

    def __init__(self, worker: Any, **options: Any) -> None:
        super().__init__(worker, **options)
        self._is_stopping = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)

    def start(self, worker: Any) -> None:
        self._thread.start()

    def stop(self, worker: Any) -> None:
        self._is_stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _beat(self) -> None:
        settings, queues = runtime().settings, list(app.amqp.queues.consume_from)
        write = workers.sign_in
        while not self._is_stopping.is_set():
            touch_alive_file(settings)
            with suppress(Unavailable):
                runtime().run(partial(write, queues=queues))
                write = workers.beat
            self._is_stopping.wait(
                min(settings.sweep_interval.total_seconds(), LONGEST_PAUSE_SECONDS)
            )
        with suppress(Unavailable):
            runtime().run(workers.sign_out)


app.steps["worker"].add(Heartbeat)
