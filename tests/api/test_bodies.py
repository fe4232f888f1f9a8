import asyncio

import pytest

from app.base.errors import Unavailable
from tocsin import bodies
from tocsin.bodies import Body, BodyBuffer


async def chunks(size, count, pause=0):
    for _ in range(count):
        await asyncio.sleep(pause)
        yield b"x" * size


def test_a_trickle_does_not_put_off_the_deadline(monkeypatch):
    monkeypatch.setattr(bodies, "PERIOD_SECONDS", 0.05)
    buffer = BodyBuffer(capacity=1000, small_size=10)

    with pytest.raises(Unavailable, match="too slowly"):
        asyncio.run(buffer.receive(Body(500, 500), chunks(1, 500, pause=0.01)))


def test_a_full_buffer_takes_small_bodies_and_one_large_one(monkeypatch):
    monkeypatch.setattr(bodies, "LONGEST_QUEUEING_SECONDS", 0.01)

    async def receive_in_turn():
        buffer = BodyBuffer(capacity=100, small_size=20)
        first, small, refused, later = (Body(size, 500) for size in (200, 20, 200, 200))
        with buffer.holding(first):
            await buffer.receive(first, chunks(10, 20))
            with buffer.holding(small):
                await buffer.receive(small, chunks(10, 2))
            with buffer.holding(refused), pytest.raises(Unavailable, match="busy"):
                await buffer.receive(refused, chunks(10, 20))
        with buffer.holding(later):
            await buffer.receive(later, chunks(10, 20))
        return [body.size for body in (first, small, refused, later)]

    assert asyncio.run(receive_in_turn()) == [200, 20, 30, 200]
