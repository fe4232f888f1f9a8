"""The tasks of a job worker."""

import threading
from contextlib import suppress
from typing import Any

from celery import signals

from app.base.errors import Unavailable
from app.jobs.approval_readings import take_readings
from app.jobs.worker import run_next_job
from app.store.runtime import WorkerTask
from tasks.celery import app
from tasks.process import runtime

_is_stopping = threading.Event()


@signals.worker_shutting_down.connect
def _take_no_more(**_: Any) -> None:
    _is_stopping.set()


@app.task(name=WorkerTask.JOBS.value)
def run() -> None:
    if not _is_stopping.is_set():
        # The outage has been logged, and the jobs sweep wakes a worker again after it.
        with suppress(Unavailable):
            run_next_job(runtime())


@app.task(name=WorkerTask.READINGS.value)
def read_states() -> None:
    with suppress(Unavailable):
        take_readings(runtime())
