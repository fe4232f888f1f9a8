"""Configuring checks, and showing how their targets are doing."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypedDict

from sqlalchemy import delete, select

from app.access.roles import Actor, Permission
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.headers import validate_header_secrets
from app.domain.watches.check import Check
from app.domain.watches.check_kinds import HttpCheck
from app.domain.watches.check_state import TargetState
from app.domain.watches.history import results_in
from app.resources.service import Resource
from app.store.paging import Page, PageRequest
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.watch import check_targets, check_times
from app.watch.checks.states import read_states
from app.watch.checks.uptime import UptimeView, forget_uptime, read_uptime


class TargetView(TypedDict):
    target: str
    result: str
    detail: str
    response_ms: float | None
    firing: bool
    observations: list[dict[str, str]]
    history: list[str]
    certificate_expires_at: datetime | None


class CheckDetails(TypedDict):
    states: list[TargetView]


class Checks(Resource[Check]):
    kind = kinds.CHECK

    def validate_destination(self, runtime: Runtime, item: Check) -> None:
        if isinstance(item, HttpCheck):
            validate_header_secrets(item.headers, runtime.secrets)

    def saved(self, work: UnitOfWork, item: Check) -> None:
        forget_uptime(work, item.name, item.targets)
        _make_due(work, item)

    def removing(self, work: UnitOfWork, config: Config, item: Check) -> None:
        forget_uptime(work, item.name)
        _make_due(work, item)

    def details(self, work: UnitOfWork, actor: Actor, config: Config, item: Check) -> CheckDetails:
        rows = work.execute(select(check_targets).where(check_targets.c.check == item.name))
        by_target = {row.target: row for row in rows}
        states: list[TargetView] = [
            {
                "target": target,
                "result": row.ring[-1]["result"],
                "detail": row.ring[-1]["detail"],
                "response_ms": row.response_ms,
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


@transactional
def list_uptime(work: UnitOfWork, actor: Actor, name: str, page: PageRequest) -> Page[UptimeView]:
    actor.require(Permission.VIEW)
    check = checks.find(work.config(), name)
    start = page.cursor or 0
    end = start + page.limit
    found: Page[UptimeView] = {
        "items": _uptime_of(work, check, check.targets[start:end]),
        "next_cursor": str(end) if end < len(check.targets) else None,
    }
    if page.count:
        found["total"] = len(check.targets)
    return found


@transactional
def uptime_by_target(
    work: UnitOfWork, actor: Actor, name: str, targets: Sequence[str]
) -> dict[str, UptimeView]:
    actor.require(Permission.VIEW)
    check = checks.find(work.config(), name)
    return {view["target"]: view for view in _uptime_of(work, check, targets)}


def _uptime_of(work: UnitOfWork, check: Check, targets: Sequence[str]) -> list[UptimeView]:
    unprobed = {state.key: state for state in (TargetState(check.name, one) for one in targets)}
    return read_uptime(work, check, unprobed | read_states(work, list(unprobed)))
