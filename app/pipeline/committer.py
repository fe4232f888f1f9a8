"""Lets concurrent requests share one transaction, and so one flush to disk."""

import threading
from collections import deque
from collections.abc import Sequence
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
from app.pipeline.service import LARGEST_BATCH, Outdated, process
from app.store.runtime import Runtime

log = structlog.get_logger()

# Longer than a paused process can hold a lock, and shorter than most senders wait.
PATIENCE_SECONDS = 20
# For a request with fewer events than this, the transaction costs more than the events do.
WORTH_GATHERING = 10
GATHERING_SECONDS = 0.005
# With this many, sharing a transaction saves little.
WORTH_ITS_OWN = 50
# Each holds a connection, and a slot of PostgreSQL's lock table for each of its keys.
MOST_OWN_TRANSACTIONS = 2

_Result = list[Receipt] | Exception


@dataclass
class _Ticket:
    config: Config
    verify_revision: bool
    inputs: Sequence[Input]
    request_id: str | None = field(default_factory=lambda: get_contextvars().get("request_id"))
    # Not a Future, whose waiting is written in Python and costs several times as much.
    answer: SimpleQueue[_Result] = field(default_factory=SimpleQueue)


class Committer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: deque[_Ticket] = deque()
        # How many tickets the committing thread is waiting for. Fewer do not wake it.
        self._wanted = 1
        self._arrived = threading.Event()
        self._own_transactions = threading.Semaphore(MOST_OWN_TRANSACTIONS)
        self._is_crowded = False
        threading.Thread(target=self._serve, name="committer", daemon=True).start()

    def commit(
        self, config: Config, inputs: Sequence[Input], *, verify_revision: bool
    ) -> list[Receipt]:
        """Decide received events in order, and return once the last is committed."""
        receipts = self._submit(_Ticket(config, verify_revision, inputs[:LARGEST_BATCH]))
        for start in range(LARGEST_BATCH, len(inputs), LARGEST_BATCH):
            receipts += self._submit(_Ticket(config, False, inputs[start : start + LARGEST_BATCH]))
        return receipts

    def was_crowded(self) -> bool:
        """Whether a large request has had to queue since this was last asked."""
        was_crowded, self._is_crowded = self._is_crowded, False
        return was_crowded

    def _submit(self, ticket: _Ticket) -> list[Receipt]:
        is_large = len(ticket.inputs) >= WORTH_ITS_OWN
        if is_large and self._own_transactions.acquire(blocking=False):
            # In the caller's thread, so that one batch is decided while another is written.
            try:
                _answer([ticket], self._commit_group([ticket]))
            finally:
                self._own_transactions.release()
        else:
            self._is_crowded |= is_large
            self._waiting.append(ticket)
            if len(self._waiting) >= self._wanted:
                self._arrived.set()
        try:
            answer = ticket.answer.get(timeout=PATIENCE_SECONDS)
        except Empty:
            raise Unavailable("Tocsin is overloaded. Send this again shortly.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _serve(self) -> None:
        expected = 0
        while self._arrived.wait():
            self._arrived.clear()
            while self._waiting:
                self._gather(expected)
                group = self._next_group()
                result = self._commit_group(group)
                # Before they are answered, or a sender that is back at once would count twice.
                expected = len(group) + len(self._waiting)
                _answer(group, result)

    def _gather(self, expected: int) -> None:
        """Senders that posted together last time are about to again. A lone one never waits."""
        self._wanted = expected
        self._arrived.clear()
        if len(self._waiting) < expected and len(self._waiting[0].inputs) < WORTH_GATHERING:
            self._arrived.wait(GATHERING_SECONDS)
        self._wanted = 1

    def _next_group(self) -> list[_Ticket]:
        first = self._waiting.popleft()
        group, size = [first], len(first.inputs)
        while self._waiting:
            ticket = self._waiting[0]
            size += len(ticket.inputs)
            is_alike = (ticket.config, ticket.verify_revision) == (
                first.config,
                first.verify_revision,
            )
            if size > LARGEST_BATCH or not is_alike:
                break
            group.append(self._waiting.popleft())
        return group

    def _commit_group(self, group: list[_Ticket]) -> _Result:
        inputs = [item for ticket in group for item in ticket.inputs]
        try:
            return self._process(group[0].config, inputs, group[0].verify_revision)
        except Exception as error:
            return error

    def _process(self, config: Config, inputs: list[Input], verify: bool) -> list[Receipt]:
        """Commit the inputs. One that breaks the batch is found by halving, and kept minimal."""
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


def _answer(group: list[_Ticket], result: _Result) -> None:
    if isinstance(result, Exception):
        for ticket in group:
            ticket.answer.put(result)
        return
    remaining, committed = iter(result), []
    for ticket in group:
        its_own = list(islice(remaining, len(ticket.inputs)))
        committed.append({"request_id": ticket.request_id, "event_ids": [r.id for r in its_own]})
        ticket.answer.put(its_own)
    # One line for the group: a line for each event would cost as much as deciding it.
    log.info("events committed", requests=committed)
