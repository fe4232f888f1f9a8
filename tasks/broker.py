"""Talking to Redis with short timeouts: a silent server must never hold anyone up."""

import json
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, cast

from kombu.exceptions import KombuError
from redis import Redis, RedisError

from tasks.celery import app

TIMEOUT_SECONDS = 1
BROKER_ERRORS = (RedisError, KombuError, OSError)

# A queue holds at most one message for each task, so its head is all of it.
_HEAD = 64


class Broker:
    """Use one from a single thread. It connects on first use, and again after a failure."""

    def __init__(self) -> None:
        self._connection: Any = None

    @property
    def redis(self) -> Redis:
        return cast(Redis, self._connect().default_channel.client)

    def send_once(self, task: str, args: Sequence[Any] = ()) -> None:
        """Publish a task unless one is already queued, so that none pile up unserved."""
        queue = app.amqp.router.route({}, task)["queue"].name
        try:
            queued = cast(list[bytes], self.redis.lrange(queue, 0, _HEAD))
            if all(json.loads(message)["headers"]["task"] != task for message in queued):
                app.send_task(task, args, connection=self._connect(), ignore_result=True)
        except BROKER_ERRORS:
            self.close()
            raise

    def close(self) -> None:
        if self._connection is not None:
            self._connection.collect(socket_timeout=TIMEOUT_SECONDS)
            self._connection = None

    def _connect(self) -> Any:
        if self._connection is None:
            options = {
                "socket_timeout": TIMEOUT_SECONDS,
                "socket_connect_timeout": TIMEOUT_SECONDS,
                "max_retries": 0,
            }
            self._connection = app.connection_for_write(transport_options=options)
        return self._connection


def is_broker_up() -> bool:
    with closing(Broker()) as broker, suppress(*BROKER_ERRORS):
        return bool(broker.redis.ping())
    return False
