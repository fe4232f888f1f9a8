"""Wakes a worker after a commit, without ever making the caller wait."""

import threading
import time

import structlog

from app.store.runtime import WorkerTask
from tasks.broker import BROKER_ERRORS, Broker

log = structlog.get_logger()

# The first wake-up goes at once. Those that follow within this time become one.
COALESCE_SECONDS = 0.01
PAUSE_AFTER_FAILURE_SECONDS = 1


class Waker:
    def __init__(self) -> None:
        self._tasks: set[WorkerTask] = set()
        self._wanted = threading.Event()
        threading.Thread(target=self._serve, name="wake-ups", daemon=True).start()

    def __call__(self, task: WorkerTask) -> None:
        self._tasks.add(task)
        self._wanted.set()

    def _serve(self) -> None:
        broker = Broker()
        was_failing = False
        while self._wanted.wait():
            self._wanted.clear()
            try:
                while self._tasks:
                    broker.send_once(self._tasks.pop().value)
            except BROKER_ERRORS as error:
                if not was_failing:
                    log.warning("Redis took no wake-up; workers will poll", error=str(error))
                was_failing = True
                time.sleep(PAUSE_AFTER_FAILURE_SECONDS)
            else:
                was_failing = False
                time.sleep(COALESCE_SECONDS)
