"""A Redis lock that keeps two workers from starting the same sweep.

It can be lost to a flush, a restart or a long pause. The lease and the epoch in PostgreSQL cover
those.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis.lock import Lock

from app.store.sweeps.renewal import HOLD_FOR, renewing
from tasks.broker import BROKER_ERRORS, Broker


class _PerThread(threading.local):
    """Connections are kept, since a TLS handshake or a Sentinel lookup costs more than a pass."""

    def __init__(self) -> None:
        self.broker = Broker()


_this_thread = _PerThread()


@contextmanager
def single_flight(name: str) -> Iterator[bool]:
    """Yields whether the caller holds the lock. It never waits for it."""
    lock = _acquire(name)
    if lock is None:
        yield False
        return

    def renew() -> None:
        with suppress(*BROKER_ERRORS):
            lock.reacquire()

    try:
        with renewing(renew):
            yield True
    finally:
        with suppress(*BROKER_ERRORS):
            lock.release()


def _acquire(name: str) -> Lock | None:
    broker = _this_thread.broker
    try:
        lock = Lock(
            broker.redis,
            f"tocsin:sweep:{name}",
            timeout=HOLD_FOR.total_seconds(),
            thread_local=False,
        )
        return lock if lock.acquire(blocking=False) else None
    except BROKER_ERRORS:
        broker.close()
        raise
