"""Runs a batch through the pipeline: lock, load, decide, write."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from app.base import metrics
from app.decide.core import decide
from app.decide.model import Changes, Input, Receipt, State, received
from app.decide.needs import accounts_needed
from app.decide.series import interpret_posts
from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.pipeline.budgets import StoredBudgets
from app.pipeline.cancelled_jobs import cancel_unstarted
from app.pipeline.loading import Loaded, lock_and_load, reserve_ids
from app.pipeline.log_losses import add_losses
from app.pipeline.new_jobs import open_jobs
from app.pipeline.sightings import changed_sightings
from app.pipeline.writing import write
from app.store.db import Transaction
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.tables.events import event_ids
from app.store.tables.jobs import job_ids

# Each key in a batch takes one slot of PostgreSQL's lock table, which all sessions share.
LARGEST_BATCH = 250

T = TypeVar("T")


class Outdated(Exception):
    """The configuration has changed since the caller read it."""


def process(
    work: UnitOfWork, config: Config, inputs: Sequence[Input], *, verify_revision: bool = False
) -> list[Receipt | None]:
    """Decide up to LARGEST_BATCH inputs, inside the caller's transaction."""
    loaded, state, changes = _load_and_decide(work, config, inputs, verify_revision)
    now = loaded.now
    write(work, changes, changed_sightings(loaded.sightings, state, changes, now), now)
    add_losses(work, changes.log_losses)
    open_jobs(work, config, changes.jobs, now)
    for reason, ids in changes.cancelled_jobs.items():
        cancel_unstarted(work, ids, reason)
    if changes.deliveries or changes.released:
        work.wake(WorkerTask.DELIVERIES)
    work.after_commit.append(lambda: _count(changes.receipts))
    return changes.receipts


def _load_and_decide(
    tx: Transaction, config: Config, received_inputs: Sequence[Input], verify_revision: bool
) -> tuple[Loaded, State, Changes]:
    locked_accounts: set[str] = set()
    while True:
        loaded = lock_and_load(tx, config, received_inputs)
        if verify_revision and loaded.revision != config.revision:
            raise Outdated
        state, now = loaded.state, loaded.now
        inputs = interpret_posts(config, state, received_inputs, now)
        budgets = StoredBudgets(tx, accounts_needed(config, state, inputs, now), loaded.event_ids)
        budgets.read()
        state.budgets = budgets.copy()
        changes = decide(config, state, inputs, now)
        if not changes.fires or locked_accounts.issuperset(budgets.accounts) or budgets.claim():
            break
        # Another batch spent one of the budgets first. They are locked now, so start again.
        locked_accounts.update(budgets.accounts)
        verify_revision = False

    if state.event_ids.missing or state.job_ids.missing:
        # It opened jobs or raised alerts of its own. Only now do we know how many ids they need.
        # Each input remembers the rules that it matched, so they are not evaluated again.
        state = replace(
            loaded.original_state(),
            series=state.series,
            budgets=budgets.copy(),
            event_ids=reserve_ids(tx, event_ids, state.event_ids),
            job_ids=reserve_ids(tx, job_ids, state.job_ids),
        )
        changes = decide(config, state, inputs, now)
        assert not (state.event_ids.missing or state.job_ids.missing)
    return loaded, state, changes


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
