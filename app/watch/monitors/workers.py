"""Workers' heartbeats."""

import os
import socket
from collections.abc import Sequence
from datetime import timedelta

import psutil
from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from app.domain.config.requirements import requirements_of
from app.resources.missing_requirements import missing_here
from app.store.db import NOW, Transaction
from app.store.rows import WorkerRow
from app.store.runtime import UnitOfWork
from app.store.tables.watch import workers

# A dead worker is forgotten after this long, if others serve its queues.
MISSED_FOR = timedelta(hours=1)


def sign_in(tx: UnitOfWork, queues: Sequence[str]) -> None:
    """Register this worker, replacing any dead one for the same queues on this machine."""
    here = select(workers).where(workers.c.host == socket.gethostname())
    for worker in tx.execute(here).all():
        if worker.queues == sorted(queues) and not _is_running(int(worker.process)):
            _forget(tx, worker.host, worker.process)
    beat(tx, queues)


def beat(tx: UnitOfWork, queues: Sequence[str]) -> None:
    this_one = {"host": socket.gethostname(), "process": str(os.getpid())}
    config = tx.config()
    needs = [need for need in requirements_of(config) if need.role in queues]
    latest = {
        "queues": sorted(queues),
        "seen_at": NOW,
        "revision": config.revision,
        "lacks": [list(need) for need in missing_here(tx.runtime, needs)],
        "local_secrets": tx.runtime.secrets.local_names(),
    }
    statement = insert(workers).values(**this_one, **latest)
    tx.execute(statement.on_conflict_do_update(index_elements=list(this_one), set_=latest))


def sign_out(tx: Transaction) -> None:
    _forget(tx, socket.gethostname(), str(os.getpid()))


def known_workers(tx: Transaction) -> list[WorkerRow]:
    everyone, now = tx.execute(select(workers)).all(), tx.now()
    recent = [worker for worker in everyone if now - worker.seen_at < MISSED_FOR]
    served = {queue for worker in recent for queue in worker.queues}
    known: list[WorkerRow] = []
    for worker in everyone:
        if worker in recent or not served.issuperset(worker.queues):
            known.append(worker)
        else:
            _forget(tx, worker.host, worker.process)
    return known


def _forget(tx: Transaction, host: str, process: str) -> None:
    tx.execute(delete(workers).where(workers.c.host == host, workers.c.process == process))


def _is_running(process: int) -> bool:
    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
