"""Probes every check that is due, all at once, and feeds their transitions into the pipeline."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import partial

import structlog
from sqlalchemy import ColumnElement, delete, select

from app.alerts.queries import is_open
from app.checks.model import Answer, Check
from app.checks.tables import check_targets, check_times
from app.checks.transitions import TargetState, after_close, observe, retired, transition_event
from app.config.snapshot import Config
from app.db import upsert
from app.pipeline.service import in_batches, raise_events
from app.runtime import Work
from app.settings import Settings
from app.sweeps.fence import Pass

log = structlog.get_logger()

Probe = tuple[Check, str]


def run_checks(this_pass: Pass) -> None:
    for batch in in_batches(this_pass.run(_no_longer_probed)):
        this_pass.run(partial(_retire, batch))
    # Marked before probing, so that a broken check keeps its interval too.
    config, probes = this_pass.run(_take_due)
    for answers in in_batches(_probe(probes, this_pass.runtime.settings)):
        this_pass.run(partial(_record, config, answers))


def _take_due(work: Work) -> tuple[Config, list[Probe]]:
    config, now = work.config(), work.now()
    due_at = {row.name: row.due_at for row in work.execute(select(check_times))}
    # Otherwise a tick that comes a moment early would add a whole tick to the interval.
    soon = now + work.runtime.settings.sweep_interval / 2
    due = [c for c in config.checks.values() if c.enabled and due_at.get(c.name, now) <= soon]
    upsert(work, check_times, [{"name": c.name, "due_at": now + c.interval} for c in due])
    return config, [(check, target) for check in due for target in dict.fromkeys(check.targets)]


def _probe(probes: list[Probe], settings: Settings) -> list[tuple[Probe, Answer]]:
    by_kind: defaultdict[type[Check], list[Probe]] = defaultdict(list)
    for probe in probes:
        by_kind[type(probe[0])].append(probe)
    answered: list[tuple[Probe, Answer]] = []
    with ThreadPoolExecutor(len(by_kind) or 1) as pool:
        running = {
            kind: pool.submit(kind.probe_all, its, settings) for kind, its in by_kind.items()
        }
    for kind, answers in running.items():
        try:
            answered += zip(by_kind[kind], answers.result(), strict=True)
        except Exception:
            log.exception("probes failed", kind=kind.__name__)
    return answered


def _record(config: Config, answered: list[tuple[Probe, Answer]], work: Work) -> None:
    fresh = [TargetState(check.name, target) for (check, target), _ in answered]
    keys = [state.key for state in fresh]
    stored, now = _read_states(work, check_targets.c.key.in_(keys)), work.now()
    rows, events = [], []
    for ((check, _), answer), key, unseen in zip(answered, keys, fresh, strict=True):
        state, is_news = observe(check, stored.get(key, unseen), answer, now)
        rows.append({**vars(state), "key": key})
        if is_news:
            events.append(transition_event(check, state, answer, config.netgroups.values()))
    raise_events(work, events)
    upsert(work, check_targets, rows)


def _read_states(work: Work, which: ColumnElement[bool]) -> dict[str, TargetState]:
    columns = [check_targets.c[field.name] for field in fields(TargetState)]
    query = select(check_targets.c.key, is_open(check_targets.c.key), *columns).where(which)
    states = {}
    for key, has_open_alert, *values in work.execute(query):
        state = TargetState(*values)
        states[key] = after_close(state) if state.has_fired and not has_open_alert else state
    return states


def _no_longer_probed(work: Work) -> list[str]:
    stored = work.execute(select(*check_targets.c["key", "check", "target"])).all()
    checks = [check for check in work.config().checks.values() if check.enabled]
    wanted = {(check.name, target) for check in checks for target in check.targets}
    return [row.key for row in stored if (row.check, row.target) not in wanted]


def _retire(keys: list[str], work: Work) -> None:
    these = check_targets.c.key.in_(keys)
    raise_events(work, [retired(s) for s in _read_states(work, these).values() if s.has_fired])
    work.execute(delete(check_targets).where(these))
