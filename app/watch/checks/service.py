"""Configuring checks."""

from datetime import datetime
from typing import TypedDict

from sqlalchemy import delete, select

from app.access.roles import Actor
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.watches.check import Check
from app.domain.watches.history import results_in
from app.resources.service import Resource
from app.store.runtime import UnitOfWork
from app.store.tables.watch import check_targets, check_times


class TargetView(TypedDict):
    target: str
    result: str
    detail: str
    firing: bool
    observations: list[dict[str, str]]
    history: list[str]
    certificate_expires_at: datetime | None


class CheckDetails(TypedDict):
    states: list[TargetView]


class Checks(Resource[Check]):
    kind = kinds.CHECK

    def saved(self, work: UnitOfWork, item: Check) -> None:
        _make_due(work, item)

    def removing(self, work: UnitOfWork, config: Config, item: Check) -> None:
        _make_due(work, item)

    def details(self, work: UnitOfWork, actor: Actor, config: Config, item: Check) -> CheckDetails:
        rows = work.execute(select(check_targets).where(check_targets.c.check == item.name))
        by_target = {row.target: row for row in rows}
        states: list[TargetView] = [
            {
                "target": target,
                "result": row.ring[-1]["result"],
                "detail": row.ring[-1]["detail"],
                "firing": row.has_fired,
                "observations": row.ring,
                "history": results_in(row.history),
                "certificate_expires_at": row.certificate_expires_at,
            }
            for target in item.targets
            if (row := by_target.get(target))
        ]
        return {"states": states}


def _make_due(work: UnitOfWork, check: Check) -> None:
    work.execute(delete(check_times).where(check_times.c.name == check.name))


checks = Checks()
