"""The console's alert lists: those that need attention, suppressed ones and resolved ones."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import TypedDict

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Text,
    and_,
    cast,
    exists,
    func,
    select,
    union,
)

from app.access.roles import Actor, Permission
from app.alerts.service import ALERTS, AlertView, present_alert
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS
from app.domain.events.model import FIRING, RESOLVED
from app.domain.events.severity import CRITICAL, RANK
from app.domain.jobs.approval import ApprovalState
from app.store.alert_queries import BODY
from app.store.db import NOW, AnySelect
from app.store.paging import equal_to
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.jobs import approvals
from app.store.tables.silences import silenced_alerts, silences

# Counting every alert of a large storm would slow each page down.
MOST_COUNTED = 1000
# Text search has no index, so it goes in steps. The first covers every list, so is shorter.
SEARCHED_AT_FIRST = 500
SEARCHED_AT_ONCE = 1500

# Once for each statement, so that the planner can treat it as a constant.
_NOW = select(NOW).scalar_subquery()
_IS_ACKNOWLEDGED = alerts.c.acknowledged_at > _NOW - ACKNOWLEDGEMENT_LASTS
_IN_FORCE = select(silences.c.id).where(silences.c.starts_at <= _NOW, silences.c.expires_at > _NOW)
_IS_SILENCED = exists().where(
    silenced_alerts.c.alert_id == alerts.c.id, silenced_alerts.c.silence_id.in_(_IN_FORCE)
)
_NEEDS_ATTENTION = and_(
    alerts.c.state == FIRING,
    _IS_ACKNOWLEDGED.is_not(True),
    alerts.c.inhibited_by.is_(None),
    ~_IS_SILENCED,
)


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


class AlertList(StrEnum):
    CRITICAL = "critical"
    OTHER = "other"
    QUIET = "quiet"
    HISTORY = "history"


@transactional
def count_attention(work: UnitOfWork, actor: Actor) -> AttentionCounts:
    actor.require(Permission.VIEW)
    pending = select(approvals.c.id).where(
        approvals.c.state == ApprovalState.PENDING, approvals.c.expires_at > _NOW
    )
    counted = {
        "alerts": _ids(_NEEDS_ATTENTION),
        "critical": _ids_in(AlertList.CRITICAL),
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
) -> AttentionPage:
    """Critical alerts first. The result says which list its cursor points into."""
    items: list[AlertView] = []
    if among_critical:
        first = read_alert_list(runtime, actor, AlertList.CRITICAL, filters, limit, before)
        if first["next_cursor"] is not None:
            return {**first, "among_critical": True}
        items, before = first["items"], None
    rest = read_alert_list(
        runtime, actor, AlertList.OTHER, filters, max(limit - len(items), 1), before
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
) -> AlertListPage:
    """`filters` may have `text`, and columns of the alert."""
    actor.require(Permission.VIEW)
    columns = {name: value for name, value in filters.items() if name != "text"}
    ids = _ids_in(which_list).where(*equal_to(alerts, columns))
    ids = ids if before is None else ids.where(alerts.c.id < before)
    text = filters.get("text")
    searched = SEARCHED_AT_FIRST if before is None else SEARCHED_AT_ONCE
    read = work.execute(ids.limit((searched if text else limit) + 1)).scalars().all()
    query = ALERTS.where(alerts.c.id == func.any(cast(list(read), ARRAY(BigInteger))))
    if text:
        query = query.where(cast(BODY, Text).icontains(text, autoescape=True))
    rows = work.execute(query.order_by(alerts.c.id.desc()).limit(limit + 1)).all()
    cursor = None
    if len(rows) > limit:
        cursor = rows[limit - 1].id
    elif len(read) > searched:
        cursor = read[-1]
    config, now = work.config(), work.now()
    items = [present_alert(actor, row, config, now) for row in rows[:limit]]
    return {"items": items, "next_cursor": cursor}


def _ids_in(which_list: AlertList) -> AnySelect:
    match which_list:
        case AlertList.CRITICAL:
            return _ids(_NEEDS_ATTENTION, alerts.c.severity == CRITICAL)
        case AlertList.OTHER:
            return _ids(_NEEDS_ATTENTION, alerts.c.severity != CRITICAL)
        case AlertList.HISTORY:
            return _ids(alerts.c.state == RESOLVED)
    # From three small indexes, since few of a storm's alerts may be among them.
    held = alerts.alias("held")
    candidates = union(
        select(held.c.id).where(
            held.c.state == FIRING, held.c.acknowledged_at > _NOW - ACKNOWLEDGEMENT_LASTS
        ),
        select(held.c.id).where(held.c.inhibited_by.is_not(None)),
        select(silenced_alerts.c.alert_id).where(silenced_alerts.c.silence_id.in_(_IN_FORCE)),
    )
    is_suppressed = alerts.c.id == func.any(func.array(candidates.scalar_subquery()))
    return _ids(is_suppressed, alerts.c.resolved_at.is_(None))


def _ids(*which: ColumnElement[bool]) -> AnySelect:
    return select(alerts.c.id).where(*which).order_by(alerts.c.id.desc())
