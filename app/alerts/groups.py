"""Alerts in groups that have the same name, or the same values of some labels."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol, TypedDict

from sqlalchemy import Text, case, cast, func, select

from app.access.roles import Actor, Permission
from app.alerts.standing import Standing
from app.domain.alerts.subject import subject_of
from app.domain.events.model import FIRING, decode_event
from app.domain.events.severity import RANK
from app.domain.matching.search_fields import labels_in
from app.domain.policies.matcher_notation import write_equalities
from app.domain.search import Search
from app.store.alert_queries import BODY
from app.store.alert_scans import has_many, read_all, reading_by_index
from app.store.alert_search import Condition, has_id_in, search_conditions, value_of
from app.store.db import AnySelect, Transaction
from app.store.paging import PageRequest, equal_to
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts

BY_NAME = ("name",)
EXAMPLES = 5
# How many alerts one page reads in order to find the labels that each group shares.
MOST_COMPARED = 1000

# One number that orders alerts by severity and then by age, and from which both can be read back.
_IDS_PER_RANK = 2**56
_URGENCY = alerts.c.id + case(
    {severity: rank * _IDS_PER_RANK for severity, rank in RANK.items()}, value=alerts.c.severity
)
_SEVERITIES = {rank: severity for severity, rank in RANK.items()}


class GroupView(TypedDict):
    labels: dict[str, str]
    match: str
    count: int
    severity: str
    started_at: datetime
    acknowledged: int
    silenced: int
    inhibited: int
    # None if the group is too large to compare.
    shared_labels: dict[str, str] | None
    # The worst and newest of its alerts.
    alert_ids: list[int]
    subjects: list[str]


class GroupPage(TypedDict):
    items: list[GroupView]
    next_cursor: str | None
    total: int
    alerts: int


class _GroupRow(Protocol):
    key: list[str]
    size: int
    started_at: datetime
    acknowledged: int
    silenced: int
    inhibited: int
    most_urgent: list[int]
    all_groups: int
    all_alerts: int


@transactional
def list_groups(
    work: UnitOfWork,
    actor: Actor,
    filters: Mapping[str, Any],
    page: PageRequest,
    search: Search,
    by: Sequence[str] = BY_NAME,
) -> GroupPage:
    actor.require(Permission.VIEW)
    scope = equal_to(alerts, {"state": FIRING, **filters})
    with reading_by_index(work):
        conditions = search_conditions(work, search, *scope)
        is_large = has_many(work, filters.get("state", FIRING))
        return read_groups(work, conditions, by, page, in_parallel=is_large)


def read_groups(
    tx: Transaction,
    conditions: Sequence[Condition],
    by: Sequence[str],
    page: PageRequest,
    examples_if_alone: int = EXAMPLES,
    *,
    in_parallel: bool,
) -> GroupPage:
    """Within `reading_by_index`. The worst first. A cursor is the number of groups to skip."""
    skipped = page.cursor or 0
    query = _groups(conditions, by, Standing(tx), skipped, page.limit, examples_if_alone)
    rows: Sequence[_GroupRow] = read_all(tx, query, in_parallel=in_parallel)
    total, alert_count = (rows[0].all_groups, int(rows[0].all_alerts)) if rows else (0, 0)
    examples = examples_if_alone if total == 1 else EXAMPLES
    subjects = _subjects(tx, [one for row in rows for one in _ids_of(row)[:EXAMPLES]])
    shared = _shared_labels(tx, rows)
    return {
        "items": [
            _present(row, by, examples, subjects, shared.get(tuple(row.key))) for row in rows
        ],
        "next_cursor": str(skipped + len(rows)) if skipped + len(rows) < total else None,
        "total": total,
        "alerts": alert_count,
    }


def _groups(
    conditions: Sequence[Condition],
    by: Sequence[str],
    standing: Standing,
    skipped: int,
    limit: int,
    most_examples: int,
) -> AnySelect:
    values = [value_of(field).label(f"value_{number}") for number, field in enumerate(by)]
    is_open = alerts.c.resolved_at.is_(None)
    top = func.max(_URGENCY).label("top")
    groups = (
        select(
            *values,
            top,
            func.count().label("size"),
            func.min(alerts.c.started_at).label("started_at"),
            func.count().filter(standing.is_acknowledged, is_open).label("acknowledged"),
            func.count().filter(standing.is_silenced, is_open).label("silenced"),
            func.count(alerts.c.inhibited_by).label("inhibited"),
            func.array_agg(_URGENCY).label("members"),
            func.count().over().label("all_groups"),
            func.sum(func.count()).over().label("all_alerts"),
        )
        .where(*conditions)
        .group_by(*(one.name for one in values))
        .order_by(top.desc())
        .offset(skipped)
        .limit(limit)
        .subquery()
    )
    member = func.unnest(groups.c.members).column_valued("member")
    wanted = case((groups.c.size <= MOST_COMPARED, MOST_COMPARED), else_=most_examples)
    most_urgent = select(member).order_by(member.desc()).limit(wanted).correlate(groups)
    return select(
        func.json_build_array(*(groups.c[one.name] for one in values)).label("key"),
        *(column for column in groups.c if column.name != "members"),
        func.array(most_urgent.scalar_subquery()).label("most_urgent"),
    ).order_by(groups.c.top.desc())


def _ids_of(row: _GroupRow) -> list[int]:
    return [urgency % _IDS_PER_RANK for urgency in row.most_urgent]


def _subjects(tx: Transaction, ids: list[int]) -> dict[int, str]:
    found = tx.execute(select(alerts.c.id, cast(BODY, Text)).where(has_id_in(ids)))
    return {alert_id: subject_of(decode_event(body)) for alert_id, body in found}


def _shared_labels(
    tx: Transaction, rows: Sequence[_GroupRow]
) -> dict[tuple[str, ...], dict[str, str]]:
    compared, room = {}, MOST_COMPARED
    for row in sorted(rows, key=lambda row: row.size):
        room -= row.size
        if room >= 0:
            compared[tuple(row.key)] = _ids_of(row)
    wanted = has_id_in(one for ids in compared.values() for one in ids)
    found = tx.execute(select(alerts.c.id, alerts.c.search_fields).where(wanted))
    labels = {alert_id: labels_in(one) for alert_id, one in found}
    return {
        key: labels_in_all([labels.get(one, {}) for one in ids]) for key, ids in compared.items()
    }


def labels_in_all(label_sets: Sequence[Mapping[str, str]]) -> dict[str, str]:
    shared = set(label_sets[0].items()) if label_sets else set()
    return dict(sorted(shared.intersection(*(labels.items() for labels in label_sets))))


def _present(
    row: _GroupRow,
    by: Sequence[str],
    examples: int,
    subjects: Mapping[int, str],
    shared_labels: dict[str, str] | None,
) -> GroupView:
    labels, ids = dict(zip(by, row.key, strict=True)), _ids_of(row)[:examples]
    return {
        "labels": labels,
        "match": write_equalities(labels),
        "count": row.size,
        "severity": _SEVERITIES[row.most_urgent[0] // _IDS_PER_RANK],
        "started_at": row.started_at,
        "acknowledged": row.acknowledged,
        "silenced": row.silenced,
        "inhibited": row.inhibited,
        "shared_labels": shared_labels,
        "alert_ids": ids,
        "subjects": list(dict.fromkeys(filter(None, map(subjects.get, ids)))),
    }
