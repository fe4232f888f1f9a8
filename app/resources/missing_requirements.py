"""The secrets and programs that the configuration needs, and that a process does not have."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cache

from sqlalchemy import select

from app.base.programs import program_path
from app.domain.config.requirements import (
    API,
    SECRET,
    TOFU,
    Requirement,
    requirements_of,
)
from app.resources.findings import PROBLEM, WARNING, Finding, Setup
from app.store.db import NOW, Transaction
from app.store.rows import WorkerRow
from app.store.runtime import Runtime, UnitOfWork
from app.store.tables.watch import workers

_SILENT_AFTER = timedelta(seconds=30)
_JOBS = "jobs"


def live_workers(tx: Transaction) -> Sequence[WorkerRow]:
    return tx.execute(select(workers).where(workers.c.seen_at > NOW - _SILENT_AFTER)).all()


def missing_here(runtime: Runtime, needs: Iterable[Requirement]) -> list[Requirement]:
    """Those that this process cannot find."""

    @cache
    def has(role: str, sort: str, name: str) -> bool:
        if sort == SECRET:
            secrets = runtime.secrets.for_jobs() if role == _JOBS else runtime.secrets
            return secrets.get(name) is not None
        program = runtime.settings.tofu_binary if name == TOFU else name
        return shutil.which(program, path=program_path()) is not None

    return [need for need in needs if not has(need.role, need.sort, need.name)]


def unmet_requirements(setup: Setup) -> Iterator[Finding]:
    """Workers report every few seconds. Until one has, what the API finds stands in for it."""
    if (work := setup.work) is None:
        return
    needs = [need for need in requirements_of(setup.config) if setup.includes(*need.user.split())]
    alive = live_workers(work) if needs else []
    lacked_by = {Requirement(*need): worker for worker in alive for need in worker.lacks}
    missing, looked_for = set(missing_here(work.runtime, needs)), None
    for need in needs:
        if need in lacked_by and not _is_stored_now(work, need):
            lack = f"the {need.role} worker on {lacked_by[need].host} lacks."
            yield _finding(work, need, PROBLEM, lack)
        elif need in missing and need.role == API:
            yield _finding(work, need, PROBLEM, "the API lacks.")
        elif need in missing:
            looked_for = _looked_for_by(work, alive) if looked_for is None else looked_for
            if need not in looked_for:
                lack = f"is missing on the API. No {need.role} worker has looked for it yet."
                yield _finding(work, need, WARNING, lack)


def _is_stored_now(work: UnitOfWork, need: Requirement) -> bool:
    """A worker's report can be older than a stored secret, which it will certainly get."""
    stored = work.runtime.configs.secrets.by_name.get(need.name)
    return stored is not None and (stored.is_for_jobs or need.role != _JOBS)


def _looked_for_by(work: UnitOfWork, alive: Sequence[WorkerRow]) -> set[Requirement]:
    reports = {(worker.revision, tuple(worker.queues)) for worker in alive}
    return {
        need
        for revision, queues in reports
        if revision is not None
        for need in requirements_of(work.runtime.configs.as_it_was(work, revision))
        if need.role in queues
    }


def _finding(work: UnitOfWork, need: Requirement, state: str, lack: str) -> Finding:
    kind, name = need.user.split(" ")
    detail = f"{need.user} needs {need.name}, which {lack}"
    if need.sort != SECRET:
        return Finding("programs", state, detail, "Install it on the worker's PATH.", kind, name)
    remedy = "Store the secret, or set it as a variable or a file in TOCSIN_SECRETS_DIR."
    if need.name in work.runtime.configs.secrets.by_name:
        remedy = "Someone without the execute permission stored it. An admin must store it again."
    return Finding("secrets", state, detail, remedy, kind, name, secret=need.name)
