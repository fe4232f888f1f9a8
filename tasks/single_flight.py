"""A Redis lock that keeps two workers from starting the same sweep.

It can be lost to a flush, a restart or a long pause. The epoch in PostgreSQL covers those.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from redis.exceptions import LockError

from tasks.broker import Broker

# Well past the longest pass, and short enough that a killed holder is soon replaced.
LOCK_SECONDS = 15


@contextmanager
def single_flight(name: str) -> Iterator[bool]:
    """Yields whether the caller holds the lock. It never waits for it."""
    with closing(Broker()) as broker:
        lock = broker.redis.lock(f"tocsin:sweep:{name}", timeout=LOCK_SECONDS)
        if not lock.acquire(blocking=False):
            yield False
            return
        try:
            yield True
        finally:
            with suppress(LockError):
                lock.release()
