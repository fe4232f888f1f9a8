"""The part of a worker that takes tasks from Redis."""

import time
from typing import Any

import structlog
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from tasks.broker import write_failure

log = structlog.get_logger()

RETRY_SECONDS = 1


class PatientConsumer(Consumer):
    """Waits for a Redis that takes writes.

    A replica or a full server accepts the connection and then refuses commands. Celery would
    reconnect to it in a tight loop.
    """

    def connect(self) -> Any:
        reported = None
        while error := write_failure():
            if str(error) != reported:
                reported = str(error)
                log.warning("waiting for Redis to take writes", error=reported)
            maybe_shutdown()
            time.sleep(RETRY_SECONDS)
        if reported is not None:
            log.info("Redis takes writes again")
        return super().connect()
