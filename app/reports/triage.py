"""The console's alert lists: those that need attention, suppressed ones and resolved ones."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from typing import TypedDict

from sqlalchemy import and_, func, or_, select, true
from sqlalchemy.dialects.postgresql import array

from app.access.roles import Actor, Permission
from app.alerts.groups import GroupView, read_groups
from app.alerts.service import ALERTS, AlertView, present_alert
from app.alerts.standing import Standing
from app.domain.events.model import RESOLVED
from app.domain.events.severity import CRITICAL, RANK
from app.domain.jobs.approval import ApprovalState
from app.domain.search import EVERYTHING, Search
from app.store.alert_scans import has_many, read_all, reading_by_index
from app.store.alert_search import Condition, has_id_in, is_indexed, search_conditions
from app.store.db import AnySelect, Transaction
from app.store.flaps import IS_BETWEEN_FLAPS
from app.store.paging import PageRequest
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.jobs import approvals

# Counting every alert of a large storm would slow each page down.
MOST_COUNTED = 1000
# On a page with more groups, each shows fewer of its alerts.
MOST_GROUPS_IN_FULL = 10
ROWS_IN_BRIEF = 3


class AttentionCounts(TypedDict):
    alerts: int
    critical: int
    approvals: int
    # The alerts, if they are few enough to have been counted.
    alert_ids: list[int] | None
    now: datetime


class AlertListPage(TypedDict):
    items: list[AlertView]
    next_cursor: int | None


class HistoryPage(AlertListPage):
    # The page is short because only this many alerts were searched. Its cursor leads to the rest.
    searched: int | None


class AttentionPage(AlertListPage):
    # Of alerts, on every page.
    count: int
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
    BETWEEN_FLAPS = "flapping"
    QUIET = "quiet"
    HISTORY = "history"


_IS_CRITICAL = alerts.c.severity == CRITICAL


@transactional
def count_attention(work: UnitOfWork, actor: Actor) -> AttentionCounts:
    actor.require(Permission.VIEW)
    standing = Standing(work)
    pending = select(approvals.c.id).where(
        approvals.c.state == ApprovalState.PENDING, approvals.c.expires_at > standing.now
    )
    newest = _ids(standing.needs_attention).add_columns(_IS_CRITICAL.label("is_critical"))
    counted = newest.limit(MOST_COUNTED).subquery()
    with reading_by_index(work):
        count, critical, ids = work.execute(
            select(
                func.count(),
                func.count().filter(counted.c.is_critical),
                func.array_agg(counted.c.id),
            )
        ).one()
        if critical < count == MOST_COUNTED:
            critical = _count_some(work, newest.where(_IS_CRITICAL))
    return {
        "alerts": count,
        "critical": critical,
        "approvals": _count_some(work, pending),
        "alert_ids": (ids or []) if count < MOST_COUNTED else None,
        "now": standing.now,
    }


@transactional
def read_attention(
    work: UnitOfWork,
    actor: Actor,
    limit: int,
    before: int | None = None,
    among_critical: bool = True,
    search: Search = EVERYTHING,
) -> AttentionPage:
    """Critical alerts first. The result says which list its cursor points into."""
    actor.require(Permission.VIEW)
    with reading_by_index(work):
        which = search_conditions(work, search, Standing(work).needs_attention)
        counted = select(func.count(), func.array_agg(alerts.c.id)[1:MOST_COUNTED]).where(*which)
        [(count, ids)] = read_all(work, counted, in_parallel=has_many(work))
        if count <= MOST_COUNTED:
            # Finding so few again would read every firing alert again.
            which = [has_id_in(ids or ())]
        items: list[AlertView] = []
        if among_critical:
            first = _read_page(work, actor, [*which, _IS_CRITICAL], limit, before)
            if first["next_cursor"] is not None:
                return {**first, "count": count, "among_critical": True}
            items, before = first["items"], None
        rest = _read_page(work, actor, [*which, ~_IS_CRITICAL], max(limit - len(items), 1), before)
    items += sorted(rest["items"], key=lambda alert: -RANK[alert["severity"]])
    return {**rest, "items": items, "count": count, "among_critical": False}


@transactional
def read_alert_list(
    work: UnitOfWork,
    actor: Actor,
    which_list: AlertList,
    limit: int,
    before: int | None = None,
    search: Search = EVERYTHING,
) -> AlertListPage:
    actor.require(Permission.VIEW)
    with reading_by_index(work):
        scope, _ = _is_in(work, which_list)
        return _read_page(work, actor, search_conditions(work, search, scope), limit, before)


@transactional
def read_history(
    work: UnitOfWork,
    actor: Actor,
    limit: int,
    before: int | None,
    search: Search,
    most_searched: int,
) -> HistoryPage:
    """The history has no end, so a page tries the matchers on only `most_searched` alerts."""
    actor.require(Permission.VIEW)
    indexed = replace(search, match=[one for one in search.match if is_indexed(one)])
    others = Search([one for one in search.match if not is_indexed(one)])
    # Ordering by `state` keeps the planner to its index, which passes over a storm of open alerts.
    order = ["id"] if indexed.match else ["state", "id"]
    is_resolved = alerts.c.state == func.any(array([RESOLVED]))
    with reading_by_index(work):
        scope = search_conditions(work, indexed, is_resolved, *_older(before))
        is_match = and_(true(), *search_conditions(work, others, *scope)).label("is_match")
        newest_first = [alerts.c[name].desc() for name in order]
        place = func.row_number().over(order_by=newest_first, rows=(None, 0)).label("place")
        each = select(alerts.c.id, alerts.c.state, is_match, place).where(*scope)
        tried = each.order_by(*newest_first).limit(most_searched + 1).subquery()
        wanted = select(tried).where(or_(tried.c.is_match, tried.c.place > most_searched))
        in_order = wanted.order_by(*(tried.c[name].desc() for name in order))
        rows = work.execute(in_order.limit(limit + 1)).all()
    if rows and rows[-1].place > most_searched:
        found = _page_of(work, actor, [row.id for row in rows[:-1]], limit)
        return {**found, "next_cursor": rows[-1].id + 1, "searched": most_searched}
    return {**_page_of(work, actor, [row.id for row in rows], limit), "searched": None}


@transactional
def read_grouped_list(
    work: UnitOfWork,
    actor: Actor,
    which_list: AlertList,
    search: Search,
    by: Sequence[str],
    page: PageRequest,
    rows_if_alone: int,
    known_ids: Sequence[int] | None = None,
) -> GroupedList:
    """With `known_ids`, the list's alerts are not looked for again among a silenced storm."""
    actor.require(Permission.VIEW)
    with reading_by_index(work):
        scope, is_by_id = (
            _is_in(work, which_list) if known_ids is None else (has_id_in(known_ids), True)
        )
        conditions = search_conditions(work, search, scope)
        is_large = not is_by_id and has_many(work)
        groups = read_groups(work, conditions, by, page, rows_if_alone, in_parallel=is_large)
    if len(groups["items"]) > MOST_GROUPS_IN_FULL:
        for group in groups["items"]:
            del group["alert_ids"][ROWS_IN_BRIEF:]
    views = _views_of(work, actor, [one for group in groups["items"] for one in group["alert_ids"]])
    items: list[GroupWithAlerts] = [
        {**group, "alerts": [views[one] for one in group["alert_ids"] if one in views]}
        for group in groups["items"]
    ]
    return {"items": items, "next_cursor": groups["next_cursor"], "alerts": groups["alerts"]}


def _is_in(tx: Transaction, which_list: AlertList) -> tuple[Condition, bool]:
    """The condition, and whether it names its alerts by id."""
    match which_list:
        case AlertList.ATTENTION:
            return Standing(tx).needs_attention, False
        case AlertList.BETWEEN_FLAPS:
            return IS_BETWEEN_FLAPS, True
        case AlertList.QUIET:
            standing = Standing(tx)
            by_id = standing.is_held_if_few()
            return (standing.is_held, False) if by_id is None else (by_id, True)
        case AlertList.HISTORY:
            return alerts.c.state == RESOLVED, False


def _count_some(tx: Transaction, query: AnySelect) -> int:
    counted = select(func.count()).select_from(query.limit(MOST_COUNTED).subquery())
    return int(tx.execute(counted).scalar_one())


def _read_page(
    work: UnitOfWork, actor: Actor, which: Sequence[Condition], limit: int, before: int | None
) -> AlertListPage:
    ids = work.execute(_ids(*which, *_older(before)).limit(limit + 1)).scalars().all()
    return _page_of(work, actor, ids, limit)


def _page_of(work: UnitOfWork, actor: Actor, ids: Sequence[int], limit: int) -> AlertListPage:
    """`ids` has one more than `limit` if there is another page."""
    return {
        "items": list(_views_of(work, actor, ids[:limit]).values()),
        "next_cursor": ids[limit - 1] if len(ids) > limit else None,
    }


def _older(before: int | None) -> list[Condition]:
    return [] if before is None else [alerts.c.id < before]


def _views_of(work: UnitOfWork, actor: Actor, ids: Sequence[int]) -> dict[int, AlertView]:
    """Newest first."""
    if not ids:
        return {}
    rows = work.execute(ALERTS.where(has_id_in(ids)).order_by(alerts.c.id.desc())).all()
    config, now = work.config(), work.now()
    return {row.id: present_alert(actor, row, config, now) for row in rows}


def _ids(*which: Condition) -> AnySelect:
    return select(alerts.c.id).where(*which).order_by(alerts.c.id.desc())
