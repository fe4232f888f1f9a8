"""The delivery task, and the polling that stands in for it when Redis is down."""

import threading
from functools import cache
from typing import Any

from celery import signals
from celery.concurrency import get_implementation
from celery.concurrency.prefork import TaskPool

from app.outbox.courier import ROUND_SECONDS, Courier
from app.runtime import Wake
from tasks.celery import app
from tasks.process import runtime

QUEUE = "deliveries"


@app.task(name=Wake.DELIVERIES.value)
def drain() -> None:
    # Briefly, so that a receiver which hangs cannot keep this process from its next wake-up.
    _courier().drain(ROUND_SECONDS)


@cache
def _courier() -> Courier:
    courier = Courier(runtime())
    threading.Thread(target=courier.keep_polling, name="outbox", daemon=True).start()
    return courier


@signals.worker_process_init.connect
def _start_in_child(**_: Any) -> None:
    if QUEUE in app.amqp.queues.consume_from:
        _courier()


@signals.worker_init.connect
def _start_unless_forking(sender: Any, **_: Any) -> None:
    if get_implementation(sender.pool_cls) is not TaskPool:
        _start_in_child()


@signals.worker_process_shutdown.connect
@signals.worker_shutdown.connect
def _stop(**_: Any) -> None:
    if _courier.cache_info().currsize:
        _courier().stop()
