"""What a change to the configuration would have done.

The stored events are replayed twice: under today's configuration, and under the proposed one.
Anything that a replay cannot know is missing from both, so it causes no false difference.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby

from app.backtest.comparison import Comparison
from app.backtest.forked import forked
from app.backtest.history import History, Recorded, read_history
from app.backtest.repeats import job_rules_affected
from app.backtest.replay import Effect, Replay, matches_record
from app.backtest.report import BacktestReport, BacktestStep, time_as_text
from app.backtest.silences import silences_of_windows
from app.config_files.document import Document, read_entries
from app.config_files.planning import make_plan
from app.decide.model import Changes, Input
from app.domain.config.snapshot import Config
from app.domain.events.model import Cause, decode_event
from app.domain.rules.guardrails import CAP_WINDOW
from app.domain.sources.model import GUARDRAIL_SOURCE
from app.store.configuration import ConfigCache
from app.store.db import Database, Transaction
from app.store.managed_items import read_managed_items

# If a sweep handled a timer within this time, the replay uses the recorded time.
SWEEP_LAG = timedelta(seconds=15)

_EARLIEST = datetime.min.replace(tzinfo=UTC)


def run_backtest(
    database: Database, document: Document, period: timedelta, *, prune: bool
) -> Iterator[BacktestStep]:
    """Yields its progress, then the report. It writes nothing."""
    current, managed, now = database.run(_read_present)
    proposed = make_plan(current, read_entries(document), managed, prune=prune).config
    since = now - period
    # Budgets that were spent before the period began still count within it.
    cooldowns = [rule.cooldown for one in (current, proposed) for rule in one.rules.in_order]
    warm_up = max([CAP_WINDOW, *filter(None, cooldowns)])
    history = database.run(lambda tx: read_history(tx, since - warm_up))
    configs = (
        _with_past_silences(one, current, history, since - warm_up, now)
        for one in (current, proposed)
    )
    affected = job_rules_affected(current, proposed)
    before, after = (_Run(Replay(one, history, _EARLIEST, affected), since, now) for one in configs)
    comparison = Comparison(since)
    # Events are read once for both replays, because they are added and deleted meanwhile.
    with forked(after.replay) as other_process:
        for page in chain(_read_ahead(history.pages(database)), [None]):
            other_process.send(page)
            comparison.add(before.replay(page), other_process.recv())
            if page:
                done = max(page[-1].id - history.ids.start + 1, 0)
                yield {"progress": done / max(len(history.ids), 1)}
    report: BacktestReport = {
        "since": time_as_text(since),
        "until": time_as_text(now),
        "events": before.events,
        "reproduced": before.reproduced,
        **comparison.report(),
    }
    yield {"report": report}


def _read_ahead(pages: Iterator[list[Recorded]]) -> Iterator[list[Recorded]]:
    """The database fetches the next page while this one is replayed."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, pages, None)
        while (page := coming.result()) is not None:
            coming = reader.submit(next, pages, None)
            yield page


def _read_present(tx: Transaction) -> tuple[Config, dict[tuple[str, str], str], datetime]:
    return ConfigCache().current(tx), read_managed_items(tx), tx.now()


def _with_past_silences(
    config: Config, current: Config, history: History, start: datetime, end: datetime
) -> Config:
    """Add the stored silences. Those of a changed maintenance window are worked out again."""
    before, after = current.items_of("window"), config.items_of("window")
    changed = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    stored = [silence for window, silence in history.silences if window not in changed]
    planned = silences_of_windows((after[name] for name in changed & after.keys()), start, end)
    return config.with_silences(stored + planned)


class _Run:
    """The whole period, under one configuration."""

    def __init__(self, replay: Replay, since: datetime, until: datetime) -> None:
        self._replay = replay
        self._since, self._until = since, until
        self.events = self.reproduced = 0

    def replay(self, page: list[Recorded] | None) -> list[Effect]:
        """What the page's events cause. None stands for the time after the last of them."""
        if page is None:
            self._replay.run_timers(self._until - SWEEP_LAG)
        # Events that shared a transaction share its time.
        for now, batch in groupby(page or (), key=lambda row: row.received_at):
            self._replay.run_timers(now - SWEEP_LAG)
            self._replay_batch(list(batch))
        effects, self._replay.effects = self._replay.effects, []
        return effects

    def _replay_batch(self, batch: list[Recorded]) -> None:
        for is_received, rows in groupby(filter(_is_input, batch), key=_is_received):
            (self._receive if is_received else self._follow_up)(list(rows))
        for row in batch:
            if row.source == GUARDRAIL_SOURCE and row.cause is Cause.RECEIVED:
                self._replay.reach_cap(row)

    def _receive(self, rows: list[Recorded]) -> None:
        inputs = [
            Input(row.cause, row.key, decode_event(row.body), bytes(row.body)) for row in rows
        ]
        self._check(rows, self._replay.receive(rows, inputs))

    def _follow_up(self, rows: list[Recorded]) -> None:
        for row in rows:
            self._check([row], self._replay.follow_up(row))

    def _check(self, rows: list[Recorded], changes: Changes) -> None:
        if rows[0].received_at < self._since:
            return
        self.events += len(rows)
        decided = {row.id: row for row in changes.events}
        for row, receipt in zip(rows, changes.receipts, strict=False):
            self.reproduced += matches_record(
                row, decided.get(receipt.id or 0) if receipt else None
            )


def _is_input(row: Recorded) -> bool:
    """A guardrail's alert is not an input: each replay raises its own."""
    is_raised = row.source == GUARDRAIL_SOURCE and row.cause in (Cause.RECEIVED, Cause.EXPIRED)
    # No step runs in a replay, so none attaches its output.
    return row.cause not in (Cause.REFUSED, Cause.IGNORED, Cause.STEP_ENDED) and not is_raised


def _is_received(row: Recorded) -> bool:
    return row.cause in (Cause.RECEIVED, Cause.OVERDUE)
