"""Runs a batch through the pipeline: lock, load, decide, write."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from app.base import metrics
from app.decide.core import decide
from app.decide.model import Input, Receipt, received
from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.pipeline.cancelled_jobs import cancel_unstarted
from app.pipeline.loading import lock_and_load
from app.pipeline.log_losses import add_losses
from app.pipeline.new_jobs import open_jobs
from app.pipeline.writing import write
from app.store.runtime import UnitOfWork, WorkerTask

# Each key in a batch takes one slot of PostgreSQL's lock table, which all sessions share.
LARGEST_BATCH = 250

T = TypeVar("T")


class Outdated(Exception):
    """The configuration has moved on since the caller read it."""


def process(
    work: UnitOfWork, config: Config, inputs: Sequence[Input], *, verify_revision: bool = False
) -> list[Receipt | None]:
    """Decide up to LARGEST_BATCH inputs, inside the caller's transaction."""
    loaded = lock_and_load(work, config, inputs)
    if verify_revision and loaded.revision != config.revision:
        raise Outdated
    changes = decide(config, loaded.state, inputs, loaded.now)
    if changes.fires and not loaded.budgets.claim():
        # Another batch spent one first. They are locked now, so this time it holds.
        loaded = lock_and_load(work, config, inputs)
        changes = decide(config, loaded.state, inputs, loaded.now)
    write(work, changes, loaded.now)
    add_losses(work, changes.log_losses)
    open_jobs(work, config, changes.jobs, loaded.now)
    for reason, job_ids in changes.cancelled_jobs.items():
        cancel_unstarted(work, job_ids, reason)
    if changes.deliveries:
        work.wake(WorkerTask.DELIVERIES)
    work.after_commit.append(lambda: _count(changes.receipts))
    return changes.receipts


def raise_events(work: UnitOfWork, events: Sequence[Event], config: Config | None = None) -> None:
    """Decide up to LARGEST_BATCH events that Tocsin found by itself.

    A transaction that is changing the configuration must pass the one that it is replacing.
    """
    if events:
        config = config or work.config()
        redactor = work.runtime.redactor(config)
        process(work, config, list(received(events, redactor)))


def in_batches(items: list[T]) -> list[list[T]]:
    return [items[start : start + LARGEST_BATCH] for start in range(0, len(items), LARGEST_BATCH)]


def _count(receipts: list[Receipt | None]) -> None:
    for outcome, count in Counter(receipt.outcome for receipt in receipts if receipt).items():
        metrics.EVENTS.labels(outcome).inc(count)
