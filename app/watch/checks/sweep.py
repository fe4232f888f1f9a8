"""Probes the targets that are due, and records each answer as it comes.

A target stays due until its answer is recorded, so a run that ends early loses nothing.
"""

import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from sqlalchemy import delete, select, update

from app.base.redaction import Redactor
from app.domain.events.cleaning import cut
from app.domain.watches.check import Answer, Check
from app.domain.watches.check_state import (
    TargetState,
    observe,
    retired,
    transition_event,
)
from app.pipeline.service import LARGEST_BATCH, in_batches, raise_events
from app.store.db import upsert
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.watch import check_targets, check_times
from app.watch.checks.pool import PROBER_FAILED, Probe, ProbePool, Result
from app.watch.checks.states import read_states
from app.watch.checks.uptime import UptimeWriter

# In an outage some probe is always in flight, so a run would never end by itself.
# This outlasts the slowest lookup and probe together.
LONGEST_RUN_SECONDS = 30
# This many of each check's fast targets have priority. With more, one outage could take every slot.
PRIORITY_TARGETS = 10
LONGEST_DETAIL = 500


class _Schedule(NamedTuple):
    due_since: datetime | None
    was_quick: bool


_NEVER_PROBED = _Schedule(datetime.min.replace(tzinfo=UTC), was_quick=False)


def run_checks(sweep_run: SweepRun) -> None:
    settings = sweep_run.runtime.settings
    ends_at = time.monotonic() + LONGEST_RUN_SECONDS
    with ProbePool(settings, sweep_run.runtime.secrets) as pool:
        # Ticks are skipped during this run, so it looks for due targets once per tick itself.
        while True:
            for batch in in_batches(sweep_run.run(_no_longer_probed)):
                sweep_run.run(partial(_retire, batch))
            pool.plan(sweep_run.run(_due_probes))
            next_look = time.monotonic() + settings.sweep_interval.total_seconds()
            has_recorded = _record_until(min(next_look, ends_at), sweep_run, pool)
            is_over = time.monotonic() >= ends_at or sweep_run.runtime.is_stopping.is_set()
            if is_over or not pool.is_busy:
                return
            if has_recorded:
                sweep_run.note_progress()


def _record_until(deadline: float, sweep_run: SweepRun, pool: ProbePool) -> bool:
    has_recorded = False
    while pool.is_busy and (seconds_left := deadline - time.monotonic()) > 0:
        if results := pool.take_results(LARGEST_BATCH, seconds_left):
            has_recorded = True
            sweep_run.attempt(partial(_record, results), f"{len(results)} answers")
            if failed := [one.probe for one in results if one.answer is PROBER_FAILED]:
                sweep_run.note_failure(f"probes of kind {failed[0].check.kind}")
    return has_recorded


def _due_probes(work: UnitOfWork) -> list[Probe]:
    """Fast targets first, round-robin by check, so that a large check delays no other."""
    checks = [check for check in work.config().checks.values() if check.enabled]
    _begin_rounds(work, checks)
    stored = select(*check_targets.c["check", "target", "due_since", "was_quick"])
    schedules = {
        (row.check, row.target): _Schedule(row.due_since, bool(row.was_quick))
        for row in work.execute(stored)
    }
    ranked = []
    for check in checks:
        of_check = {one: schedules.get((check.name, one), _NEVER_PROBED) for one in check.targets}
        due = [(not quick, since, target) for target, (since, quick) in of_check.items() if since]
        for rank, (is_slow, since, target) in enumerate(sorted(due, key=lambda one: one[:2])):
            probe = Probe(check, target, has_priority=not is_slow and rank < PRIORITY_TARGETS)
            ranked.append(((is_slow, min(rank, PRIORITY_TARGETS), since, rank), probe))
    return [probe for _, probe in sorted(ranked, key=lambda one: one[0])]


def _begin_rounds(work: UnitOfWork, checks: list[Check]) -> None:
    now = work.now()
    due_at = {row.name: row.due_at for row in work.execute(select(check_times))}
    # Otherwise a tick that comes a moment early would add a whole tick to the interval.
    soon = now + work.runtime.settings.sweep_interval / 2
    if due := [check for check in checks if due_at.get(check.name, now) <= soon]:
        upsert(work, check_times, [{"name": c.name, "due_at": now + c.interval} for c in due])
        of_due = update(check_targets).where(check_targets.c.check.in_([c.name for c in due]))
        work.execute(of_due.where(check_targets.c.due_since.is_(None)).values(due_since=now))


def _record(results: list[Result], work: UnitOfWork) -> None:
    config, now = work.config(), work.now()
    # Discard the results of checks that were changed or deleted meanwhile.
    results = [one for one in results if config.checks.get(one.probe.check.name) == one.probe.check]
    fresh = [TargetState(*one.probe.id) for one in results]
    keys = [state.key for state in fresh]
    stored = read_states(work, keys)
    uptime, redactor = UptimeWriter(work), work.runtime.redactor(config)
    rows, events = [], []
    for result, key, unseen in zip(results, keys, fresh, strict=True):
        check, answer = result.probe.check, _without_secrets(result.answer, redactor)
        counted = uptime.count(check, stored.get(key, unseen), answer)
        state, has_changed = observe(check, counted, answer, now)
        rows.append({**vars(state), "key": key, "due_since": None, "was_quick": result.was_quick})
        if has_changed:
            events.append(transition_event(check, state, answer, config.netgroups.values()))
    raise_events(work, events, config)
    upsert(work, check_targets, rows)
    uptime.save()


def _without_secrets(answer: Answer, redactor: Redactor) -> Answer:
    """A detail may name a redirect's URL, which the target chose."""
    detail = cut(redactor.text(answer.detail), LONGEST_DETAIL)
    return answer if detail == answer.detail else replace(answer, detail=detail)


def _no_longer_probed(work: UnitOfWork) -> list[str]:
    stored = work.execute(select(*check_targets.c["key", "check", "target"])).all()
    config = work.config()
    checks = [check for check in config.checks.values() if check.enabled]
    wanted = {(check.name, target) for check in checks for target in check.targets}
    # Nothing is known of an unreadable check's targets, so their alerts stay.
    unreadable = config.names_without_stand_in("check")
    return [
        row.key
        for row in stored
        if (row.check, row.target) not in wanted and row.check not in unreadable
    ]


def _retire(keys: list[str], work: UnitOfWork) -> None:
    states, checks = read_states(work, keys).values(), work.config().checks
    raise_events(work, [retired(state) for state in states if state.has_fired])
    uptime = UptimeWriter(work)
    for state in states:
        if (check := checks.get(state.check)) and state.target in check.targets:
            uptime.pause(check, state)
    uptime.save()
    work.execute(delete(check_targets).where(check_targets.c.key.in_(keys)))
