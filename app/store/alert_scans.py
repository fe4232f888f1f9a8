"""Tells the planner how to read many alerts, since its statistics lag behind a storm."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import select

from app.domain.events.model import FIRING
from app.store.db import AnyRow, AnySelect, Transaction
from app.store.tables.alerts import alerts

# For fewer, starting a parallel worker takes longer than it saves.
MANY_ALERTS = 10_000

# An index leaves out the alerts in the other state, and lets a list stop when its page is full.
# Groups are hashed: the planner cannot tell how few values a label has, and would sort on disk.
_BY_INDEX = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_sort": "off",
    "work_mem": "'128MB'",
    "max_parallel_workers_per_gather": "0",
}
# With these costs, the work is shared even if only one row is expected.
_IN_PARALLEL = {
    "max_parallel_workers_per_gather": "1",
    "parallel_setup_cost": "0",
    "parallel_tuple_cost": "0",
    "min_parallel_table_scan_size": "0",
    "min_parallel_index_scan_size": "0",
    "cpu_tuple_cost": "10",
}


@contextmanager
def reading_by_index(tx: Transaction) -> Iterator[None]:
    """It does not nest. After an error, the end of the transaction undoes its settings."""
    _set(tx, _BY_INDEX)
    yield
    _set(tx, dict.fromkeys(_BY_INDEX, "DEFAULT"))


def has_many(tx: Transaction, state: str = FIRING) -> bool:
    ids = select(alerts.c.id).where(alerts.c.state == state).order_by(alerts.c.id.desc())
    return tx.execute(ids.offset(MANY_ALERTS).limit(1)).first() is not None


def read_all(tx: Transaction, query: AnySelect, *, in_parallel: bool) -> Sequence[AnyRow]:
    """Within `reading_by_index`, for a query that counts or groups alerts."""
    if not in_parallel:
        return tx.execute(query).all()
    _set(tx, _IN_PARALLEL)
    rows = tx.execute(query).all()
    _set(tx, dict.fromkeys(_IN_PARALLEL, "DEFAULT") | _BY_INDEX)
    return rows


def _set(tx: Transaction, settings: dict[str, str]) -> None:
    tx.execute_sql(";".join(f"SET LOCAL {name} TO {one}" for name, one in settings.items()), {})
