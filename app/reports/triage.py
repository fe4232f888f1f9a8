"""The console's alert lists: those that need attention, suppressed ones and resolved ones."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import TypedDict

from sqlalchemy import and_, func, select

from app.access.roles import Actor, Permission
from app.alerts.groups import GroupView, read_groups
from app.alerts.service import ALERTS, AlertView, present_alert
from app.alerts.standing import IS_HELD, NEEDS_ATTENTION, NOW_ONCE
from app.domain.events.model import RESOLVED
from app.domain.events.severity import CRITICAL, RANK
from app.domain.jobs.approval import ApprovalState
from app.domain.search import EVERYTHING, Search
from app.store.alert_search import Condition, has_id_in, search_conditions
from app.store.db import NOW, AnySelect
from app.store.flaps import IS_BETWEEN_FLAPS
from app.store.paging import PageRequest, equal_to
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.jobs import approvals

# Counting every alert of a large storm would slow each page down.
MOST_COUNTED = 1000


class AttentionCounts(TypedDict):
    alerts: int
    critical: int
    approvals: int
    now: datetime


class AlertListPage(TypedDict):
    items: list[AlertView]
    next_cursor: int | None


class AttentionPage(AlertListPage):
    # Whether the cursor points into the list of critical alerts.
    among_critical: bool


class GroupWithAlerts(GroupView):
    alerts: list[AlertView]


class GroupedList(TypedDict):
    items: list[GroupWithAlerts]
    next_cursor: str | None
    alerts: int


class AlertList(StrEnum):
    ATTENTION = "attention"
    # Its two parts.
    CRITICAL = "critical"
    OTHER = "other"
    BETWEEN_FLAPS = "flapping"
    QUIET = "quiet"
    HISTORY = "history"


_IS_IN = {
    AlertList.ATTENTION: NEEDS_ATTENTION,
    AlertList.CRITICAL: and_(NEEDS_ATTENTION, alerts.c.severity == CRITICAL),
    AlertList.OTHER: and_(NEEDS_ATTENTION, alerts.c.severity != CRITICAL),
    AlertList.BETWEEN_FLAPS: IS_BETWEEN_FLAPS,
    AlertList.QUIET: IS_HELD,
    AlertList.HISTORY: alerts.c.state == RESOLVED,
}


@transactional
def count_attention(work: UnitOfWork, actor: Actor) -> AttentionCounts:
    actor.require(Permission.VIEW)
    pending = select(approvals.c.id).where(
        approvals.c.state == ApprovalState.PENDING, approvals.c.expires_at > NOW_ONCE
    )
    counted = {
        "alerts": _ids(NEEDS_ATTENTION),
        "critical": _ids(_IS_IN[AlertList.CRITICAL]),
        "approvals": pending,
    }
    counts = [
        select(func.count()).select_from(ids.limit(MOST_COUNTED).subquery()).label(name)
        for name, ids in counted.items()
    ]
    row = work.execute(select(*counts, NOW.label("now"))).one()
    return {
        "alerts": row.alerts,
        "critical": row.critical,
        "approvals": row.approvals,
        "now": row.now,
    }


def read_attention(
    runtime: Runtime,
    actor: Actor,
    filters: Mapping[str, str],
    limit: int,
    before: int | None = None,
    among_critical: bool = True,
    search: Search = EVERYTHING,
) -> AttentionPage:
    """Critical alerts first. The result says which list its cursor points into."""
    items: list[AlertView] = []
    if among_critical:
        first = read_alert_list(runtime, actor, AlertList.CRITICAL, filters, limit, before, search)
        if first["next_cursor"] is not None:
            return {**first, "among_critical": True}
        items, before = first["items"], None
    rest = read_alert_list(
        runtime, actor, AlertList.OTHER, filters, max(limit - len(items), 1), before, search
    )
    items += sorted(rest["items"], key=lambda alert: -RANK[alert["severity"]])
    return {**rest, "items": items, "among_critical": False}


@transactional
def read_alert_list(
    work: UnitOfWork,
    actor: Actor,
    which_list: AlertList,
    filters: Mapping[str, str],
    limit: int,
    before: int | None,
    search: Search = EVERYTHING,
) -> AlertListPage:
    """`filters` has columns of the alert."""
    actor.require(Permission.VIEW)
    scope = [_IS_IN[which_list], *equal_to(alerts, filters)]
    if before is not None:
        scope.append(alerts.c.id < before)
    query = _ids(*search_conditions(work, search, *scope)).limit(limit + 1)
    ids = work.execute(query).scalars().all()
    return {
        "items": list(_views_of(work, actor, ids[:limit]).values()),
        "next_cursor": ids[limit - 1] if len(ids) > limit else None,
    }


@transactional
def read_grouped_list(
    work: UnitOfWork,
    actor: Actor,
    which_list: AlertList,
    search: Search,
    by: Sequence[str],
    page: PageRequest,
    rows_if_alone: int,
) -> GroupedList:
    actor.require(Permission.VIEW)
    conditions = search_conditions(work, search, _IS_IN[which_list])
    groups = read_groups(work, conditions, by, page, rows_if_alone)
    views = _views_of(work, actor, [one for group in groups["items"] for one in group["alert_ids"]])
    items: list[GroupWithAlerts] = [
        {**group, "alerts": [views[one] for one in group["alert_ids"] if one in views]}
        for group in groups["items"]
    ]
    return {"items": items, "next_cursor": groups["next_cursor"], "alerts": groups["alerts"]}


@transactional
def count_matching(work: UnitOfWork, actor: Actor, which_list: AlertList, search: Search) -> int:
    actor.require(Permission.VIEW)
    conditions = search_conditions(work, search, _IS_IN[which_list])
    counted = select(func.count()).select_from(alerts).where(*conditions)
    return int(work.execute(counted).scalar_one())


def _views_of(work: UnitOfWork, actor: Actor, ids: Sequence[int]) -> dict[int, AlertView]:
    """Newest first."""
    if not ids:
        return {}
    rows = work.execute(ALERTS.where(has_id_in(ids)).order_by(alerts.c.id.desc())).all()
    config, now = work.config(), work.now()
    return {row.id: present_alert(actor, row, config, now) for row in rows}


def _ids(*which: Condition) -> AnySelect:
    return select(alerts.c.id).where(*which).order_by(alerts.c.id.desc())
