"""Talking to Redis with short timeouts: a silent server must never hold anyone up."""

import json
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from typing import Any, cast
from uuid import uuid4

import structlog
from kombu import Producer
from kombu.exceptions import KombuError
from redis import Redis, RedisError
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError

from app.base.errors import CannotStart
from tasks.celery import app

log = structlog.get_logger()

TIMEOUT_SECONDS = 1
BROKER_ERRORS = (RedisError, KombuError, OSError)
_CLUSTER_ERRORS = (AskError, ClusterCrossSlotError, ClusterDownError)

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
        try:
            queued = cast(list[bytes], self.redis.lrange(queue_of(task), 0, _HEAD))
            if all(json.loads(message)["headers"]["task"] != task for message in queued):
                self._publish(task, args)
        except BROKER_ERRORS:
            self.close()
            raise

    def close(self) -> None:
        if self._connection is not None:
            self._connection.collect(socket_timeout=TIMEOUT_SECONDS)
            self._connection = None

    def _publish(self, task: str, args: Sequence[Any]) -> None:
        # Not send_task, which declares the queue each time and costs a page twice as much.
        message = app.amqp.as_task_v2(
            str(uuid4()), task, args, argsrepr=repr(args), kwargsrepr="{}", ignore_result=True
        )
        Producer(self._connect().default_channel, auto_declare=False).publish(
            message.body, routing_key=queue_of(task), headers=message.headers, **message.properties
        )

    def _connect(self) -> Any:
        if self._connection is None:
            options = {
                "socket_timeout": TIMEOUT_SECONDS,
                "socket_connect_timeout": TIMEOUT_SECONDS,
                "max_retries": 0,
            }
            self._connection = app.connection_for_write(transport_options=options)
        return self._connection


@cache
def queue_of(task: str) -> str:
    return str(app.amqp.router.route({}, task)["queue"].name)


def write_failure() -> Exception | None:
    """Why Redis cannot carry tasks just now, if it cannot."""
    try:
        with closing(Broker()) as broker:
            # Two keys in one command, as Celery uses them, which a cluster refuses.
            broker.redis.mset({"tocsin:probe:1": "", "tocsin:probe:2": ""})
    except BROKER_ERRORS as error:
        return error
    return None


def is_broker_up() -> bool:
    if error := write_failure():
        log.warning("Redis takes no writes", error=str(error))
    return error is None


def refuse_cluster_mode() -> None:
    """Any other trouble may pass, and alerts are delivered meanwhile, so it stops no start."""
    error = write_failure()
    # With a database other than 0, the refusal comes earlier and has no class of its own.
    if "DB index is out of range" in str(error):
        raise CannotStart(
            "TOCSIN_REDIS_URL names a database number that the server does not have. Choose a"
            " lower one. If the server is in cluster mode, use a single server or Sentinel instead."
        )
    if isinstance(error, _CLUSTER_ERRORS) or "cluster mode" in str(error):
        raise CannotStart(
            "TOCSIN_REDIS_URL names a server in cluster mode. A worker reads several queues with"
            " one command, which a cluster refuses. Use a single server, or Sentinel for failover."
        )
