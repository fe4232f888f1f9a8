"""Runs a batch through the pipeline: lock, load, decide, write."""

from collections import Counter
from collections.abc import Sequence

from app import metrics
from app.config.snapshot import Config
from app.pipeline.decide import accounts_needed, decide
from app.pipeline.loading import lock_and_load
from app.pipeline.model import Input, Receipt
from app.pipeline.writing import write
from app.runtime import Work

# Each key in a batch takes one slot of PostgreSQL's lock table, which all sessions share.
LARGEST_BATCH = 250


class Outdated(Exception):
    """The configuration has moved on since the caller read it."""


def process(
    work: Work, config: Config, inputs: Sequence[Input], *, verify_revision: bool = False
) -> list[Receipt | None]:
    """Decide up to LARGEST_BATCH inputs, inside the caller's transaction."""
    loaded = lock_and_load(work, config, inputs, accounts_needed(config, inputs))
    if verify_revision and loaded.revision != config.revision:
        raise Outdated
    changes = decide(config, loaded.state, inputs, loaded.now)
    write(work, changes, loaded.now)
    if changes.deliveries:
        work.after_commit.append(work.runtime.wake_deliveries)
    work.after_commit.append(lambda: _count(changes.receipts))
    return changes.receipts


def _count(receipts: list[Receipt | None]) -> None:
    for outcome, count in Counter(receipt.outcome for receipt in receipts if receipt).items():
        metrics.EVENTS.labels(outcome).inc(count)
