"""Receives request bodies on the event loop, where a slow sender holds no thread."""

import asyncio
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager

from app.base.errors import Unavailable

# In each period, this much more of the body must arrive, or all that is left.
PERIOD_SECONDS = 10
LEAST_PER_PERIOD = 64 * 1024
LONGEST_QUEUEING_SECONDS = 120

# These are not 4xx: the cause may be Tocsin's own load, and senders retry only 5xx.
TOO_SLOW = "The body arrived too slowly, or ended early. Send it again."
NO_ROOM = "Tocsin is busy with other large requests. Send this again shortly."


class Body:
    """What has arrived of one request's body."""

    def __init__(self, expected_size: int | None, largest_size: int) -> None:
        self.chunks: list[bytes] = []
        self.size = 0
        self.expected_size = expected_size
        self.largest_size = largest_size

    def take(self) -> bytes:
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)


class BodyBuffer:
    """Bounds the memory that bodies hold until their requests are answered.

    It counts the bytes that have arrived, not those announced, so a stalled sender takes no room.
    When it is full, small bodies and one large body are still read. The rest wait, unread.
    """

    def __init__(self, capacity: int, small_size: int) -> None:
        self._capacity = capacity
        self._small_size = small_size
        self._used = 0
        # One large body may exceed the limit. Otherwise half-read bodies would deadlock.
        self._over_capacity: Body | None = None
        self._room_freed = asyncio.Event()

    @contextmanager
    def holding(self, body: Body) -> Iterator[None]:
        try:
            yield
        finally:
            self._used -= body.size
            if self._over_capacity is body:
                self._over_capacity = None
            self._room_freed.set()

    async def receive(self, body: Body, chunks: AsyncIterable[bytes]) -> None:
        """Read to the end, or until the body is past its largest size."""
        try:
            async with asyncio.timeout(PERIOD_SECONDS) as deadline:
                await self._receive(body, chunks, deadline)
        except TimeoutError:
            raise Unavailable(TOO_SLOW) from None

    async def _receive(
        self, body: Body, chunks: AsyncIterable[bytes], deadline: asyncio.Timeout
    ) -> None:
        size_at_period_start = 0
        async for chunk in chunks:
            body.chunks.append(chunk)
            body.size += len(chunk)
            self._used += len(chunk)
            if body.size == body.expected_size or body.size > body.largest_size:
                return
            must_wait = not self._claim_room(body)
            if must_wait:
                deadline.reschedule(None)
                await self._wait_for_room(body)
            if must_wait or body.size - size_at_period_start >= LEAST_PER_PERIOD:
                size_at_period_start = body.size
                deadline.reschedule(asyncio.get_running_loop().time() + PERIOD_SECONDS)
        if body.expected_size is not None:
            raise Unavailable(TOO_SLOW)

    def _claim_room(self, body: Body) -> bool:
        if body.size <= self._small_size or self._used <= self._capacity:
            return True
        self._over_capacity = self._over_capacity or body
        return self._over_capacity is body

    async def _wait_for_room(self, body: Body) -> None:
        try:
            async with asyncio.timeout(LONGEST_QUEUEING_SECONDS):
                while not self._claim_room(body):
                    self._room_freed.clear()
                    await self._room_freed.wait()
        except TimeoutError:
            raise Unavailable(NO_ROOM) from None
