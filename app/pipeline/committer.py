"""Lets concurrent requests share one transaction, and so one flush to disk."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from queue import Empty, SimpleQueue
from typing import cast

import structlog
from structlog.contextvars import get_contextvars

from app.base.errors import Unavailable
from app.decide.model import Input, Receipt, input_of
from app.domain.config.snapshot import Config
from app.domain.events.cleaning import minimal
from app.domain.events.model import Outcome
from app.pipeline.service import LARGEST_BATCH, Outdated, process
from app.store.runtime import Runtime

log = structlog.get_logger()

# Longer than a paused process can hold a lock, and shorter than most senders wait.
COMMIT_TIMEOUT_SECONDS = 20
# A request with fewer events waits briefly for others: its transaction costs more than its events.
SMALL_REQUEST_EVENTS = 10
GATHERING_SECONDS = 0.005
# A request with this many events gains little from sharing a transaction.
LARGE_REQUEST_EVENTS = 50
# Each holds a connection, and a slot of PostgreSQL's lock table for each of its keys.
MOST_OWN_TRANSACTIONS = 2

_OVERLOADED = "Tocsin is overloaded. Send this again shortly."

_Result = list[Receipt] | Exception


@dataclass
class _Request:
    config: Config
    verify_revision: bool
    inputs: Sequence[Input]
    answer: Callable[[_Result], object]
    request_id: str | None = field(default_factory=lambda: get_contextvars().get("request_id"))


class Committer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: deque[_Request] = deque()
        # How many requests the committing thread is waiting for. Fewer do not wake it.
        self._wanted = 1
        self._arrived = threading.Event()
        self._own_transactions = threading.Semaphore(MOST_OWN_TRANSACTIONS)
        self._is_crowded = False
        threading.Thread(target=self._serve, name="committer", daemon=True).start()

    def commit(
        self, config: Config, inputs: Sequence[Input], *, verify_revision: bool
    ) -> list[Receipt]:
        """Decide received events in order, and return once the last is committed."""
        receipts = self._commit_batch(config, inputs[:LARGEST_BATCH], verify_revision)
        for start in range(LARGEST_BATCH, len(inputs), LARGEST_BATCH):
            receipts += self._commit_batch(config, inputs[start : start + LARGEST_BATCH], False)
        return receipts

    async def commit_small(self, config: Config, inputs: Sequence[Input]) -> list[Receipt]:
        """Commit one batch with no thread waiting for it. It always verifies the revision."""
        loop = asyncio.get_running_loop()
        result: asyncio.Future[_Result] = loop.create_future()

        def settle(outcome: _Result) -> None:
            if not result.done():
                result.set_result(outcome)

        timeout = loop.call_later(COMMIT_TIMEOUT_SECONDS, settle, Unavailable(_OVERLOADED))
        self._queue(
            _Request(config, True, inputs, lambda one: loop.call_soon_threadsafe(settle, one))
        )
        try:
            return _receipts_in(await result)
        finally:
            timeout.cancel()

    def was_crowded(self) -> bool:
        """Whether a large request has had to queue since this was last asked."""
        was_crowded, self._is_crowded = self._is_crowded, False
        return was_crowded

    def _commit_batch(self, config: Config, inputs: Sequence[Input], verify: bool) -> list[Receipt]:
        # Not a Future, whose waiting is written in Python and costs several times as much.
        result: SimpleQueue[_Result] = SimpleQueue()
        request = _Request(config, verify, inputs, result.put)
        is_large = len(inputs) >= LARGE_REQUEST_EVENTS
        if is_large and self._own_transactions.acquire(blocking=False):
            # In the caller's thread, so that one batch is decided while another is written.
            try:
                _answer([request], self._commit_group([request]))
            finally:
                self._own_transactions.release()
        else:
            self._is_crowded |= is_large
            self._queue(request)
        try:
            return _receipts_in(result.get(timeout=COMMIT_TIMEOUT_SECONDS))
        except Empty:
            raise Unavailable(_OVERLOADED) from None

    def _queue(self, request: _Request) -> None:
        self._waiting.append(request)
        if len(self._waiting) >= self._wanted:
            self._arrived.set()

    def _serve(self) -> None:
        expected = 0
        while self._arrived.wait():
            self._arrived.clear()
            while self._waiting:
                self._gather(expected)
                group = self._next_group()
                result = self._commit_group(group)
                # Count before answering, or a sender that posts again at once would count twice.
                expected = len(group) + len(self._waiting)
                _answer(group, result)

    def _gather(self, expected: int) -> None:
        """Wait briefly for as many requests as came last time. A single sender never waits."""
        self._wanted = expected
        self._arrived.clear()
        if len(self._waiting) < expected and len(self._waiting[0].inputs) < SMALL_REQUEST_EVENTS:
            self._arrived.wait(GATHERING_SECONDS)
        self._wanted = 1

    def _next_group(self) -> list[_Request]:
        first = self._waiting.popleft()
        group, size = [first], len(first.inputs)
        while self._waiting:
            request = self._waiting[0]
            size += len(request.inputs)
            is_alike = (request.config, request.verify_revision) == (
                first.config,
                first.verify_revision,
            )
            if size > LARGEST_BATCH or not is_alike:
                break
            group.append(self._waiting.popleft())
        return group

    def _commit_group(self, group: list[_Request]) -> _Result:
        inputs = [item for request in group for item in request.inputs]
        try:
            return self._process(group[0].config, inputs, group[0].verify_revision)
        except Exception as error:
            return error

    def _process(self, config: Config, inputs: list[Input], verify: bool) -> list[Receipt]:
        """Commit the inputs. If one breaks the batch, find it by halving and store its basics."""
        try:
            return self._run(config, inputs, verify)
        except (Outdated, Unavailable):
            raise
        except Exception:
            if len(inputs) > 1:
                middle = len(inputs) // 2
                first_half = self._process(config, inputs[:middle], verify)
                return first_half + self._process(config, inputs[middle:], False)
            [item] = inputs
            log.exception("event kept in minimal form", source=item.event.source)
            return self._run(config, [input_of(item.cause, item.key, minimal(item.event))], verify)

    def _run(self, config: Config, inputs: list[Input], verify: bool) -> list[Receipt]:
        receipts = self._runtime.run(
            lambda work: process(work, config, inputs, verify_revision=verify)
        )
        # Only inputs about an existing alert can go without a receipt.
        return cast(list[Receipt], receipts)


def _receipts_in(result: _Result) -> list[Receipt]:
    if isinstance(result, Exception):
        raise result
    return result


def _answer(group: list[_Request], result: _Result) -> None:
    if isinstance(result, Exception):
        for request in group:
            request.answer(result)
        return
    remaining, committed = iter(result), []
    for request in group:
        receipts = list(islice(remaining, len(request.inputs)))
        request.answer(receipts)
        # Prometheus sends every firing alert again each minute, which would fill the log.
        if news := [one.id for one in receipts if one.outcome is not Outcome.DUPLICATE]:
            committed.append({"request_id": request.request_id, "event_ids": news})
    if committed:
        # One line for the group: a line for each event would cost as much as deciding it.
        log.info("events committed", requests=committed)
