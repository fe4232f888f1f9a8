"""A lease in PostgreSQL that keeps one run of a sweep from overtaking another, without Redis.

A worker that finds a sweep overdue takes the lease first. A run that a tick started takes it only
once it has run for a few seconds, so the usual short run costs no extra write.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, and_, exists, or_, select, update

from app.base.errors import Unavailable
from app.store.db import NOW
from app.store.runtime import Runtime, UnitOfWork
from app.store.sweeps.renewal import HOLD_FOR, renewing
from app.store.sweeps.run import SweepRun, run_sweep
from app.store.tables.sweeps import sweeps

# Longer than a run that a tick started can last without the lease.
OVERDUE_AFTER = timedelta(seconds=5)

_IS_FREE = or_(sweeps.c.leased_until.is_(None), sweeps.c.leased_until <= NOW)
_CAN_BE_CLAIMED = and_(_IS_FREE, sweeps.c.due_at <= NOW - OVERDUE_AFTER)


def overdue_sweeps(
    work: UnitOfWork, intervals: Mapping[str, timedelta], waited: timedelta
) -> list[str]:
    """One that has never run is overdue once the caller has waited out its first interval."""
    rows = work.execute(select(sweeps.c.name, _CAN_BE_CLAIMED))
    is_overdue = {row[0]: row[1] for row in rows}
    return [
        name
        for name, interval in intervals.items()
        if is_overdue.get(name, waited >= interval + OVERDUE_AFTER)
    ]


class LeasedSweep:
    """One attempt to run a sweep. It does nothing while another worker holds the lease."""

    def __init__(
        self, runtime: Runtime, name: str, interval: timedelta, sweep: Callable[[SweepRun], None]
    ) -> None:
        self._runtime = runtime
        self._name = name
        self._interval = interval
        self._sweep = sweep
        self._token = uuid4()
        self._is_held = False

    def run_on_tick(self) -> None:
        if not self._has_row(~_IS_FREE):
            self._run()

    def run_if_overdue(self) -> None:
        # A first run has no row to lease. Only one worker can insert it.
        if self._take(_CAN_BE_CLAIMED) or not self._has_row():
            self._run()

    def _run(self) -> None:
        try:
            with renewing(self._renew):
                run_sweep(self._runtime, self._name, self._interval, self._sweep)
        finally:
            if self._is_held:
                self._release()

    def _has_row(self, *conditions: ColumnElement[bool]) -> bool:
        query = select(exists().where(sweeps.c.name == self._name, *conditions))
        return self._runtime.run(lambda work: bool(work.execute(query).scalar()))

    def _take(self, condition: ColumnElement[bool]) -> bool:
        statement = (
            update(sweeps)
            .where(sweeps.c.name == self._name, condition)
            .values(leased_until=NOW + HOLD_FOR, lease_token=self._token)
        )
        self._is_held = self._runtime.run(lambda work: work.execute(statement).rowcount == 1)
        return self._is_held

    def _renew(self) -> None:
        with suppress(Unavailable):
            self._take(or_(_IS_FREE, sweeps.c.lease_token == self._token))

    def _release(self) -> None:
        statement = (
            update(sweeps)
            .where(sweeps.c.name == self._name, sweeps.c.lease_token == self._token)
            .values(leased_until=None, lease_token=None)
        )
        # If this fails, the lease expires by itself.
        with suppress(Unavailable):
            self._runtime.run(lambda work: work.execute(statement))
