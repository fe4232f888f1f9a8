"""Starting, ending and listing silences."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import islice
from typing import TypedDict
from uuid import UUID

from sqlalchemy import func, insert, literal, select, tuple_, update

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.durations import format_duration
from app.base.errors import Conflict, Invalid, NotFound
from app.domain.alerts.subject import subject_of
from app.domain.events.model import FIRING, Event
from app.domain.policies.matcher_notation import write_matchers
from app.domain.policies.silence import Matcher, is_global, write_scope
from app.domain.policies.silence_request import SilenceRequest
from app.domain.search import advice_on_value
from app.store.alert_queries import each_firing
from app.store.alert_search import Condition, conditions_for
from app.store.configuration import begin_change, raise_revision
from app.store.db import NOW, AnySelect, Transaction
from app.store.paging import Page, PageRequest, page_from, read_page
from app.store.rows import SilenceRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.silences import silenced_alerts, silences
from app.store.threads import show_silence

STATES = ("scheduled", "active", "expired")
PREVIEWED = 8
FURTHEST_START = timedelta(days=366)


# Declared by a call, because `global` is a Python keyword.
_Scope = TypedDict("_Scope", {"global": bool})


class SilenceView(_Scope):
    id: int
    uuid: UUID
    matchers: list[dict[str, str]]
    match: str
    comment: str
    starts_at: datetime
    expires_at: datetime
    created_by: str
    on_behalf_of: str | None
    window: str | None
    ended_by: str | None
    # It was ended before it began.
    cancelled: bool
    swallowed: int
    state: str
    warnings: list[str]
    actions: dict[str, Action]


class SilencePreview(TypedDict):
    # Each with its id and its subject.
    alerts: list[tuple[int, Event, str]]
    count: int
    match: str


@transactional
def create_silence(work: UnitOfWork, actor: Actor, request: SilenceRequest) -> SilenceView:
    actor.require(Permission.RESPOND)
    config, now = begin_change(work, work.runtime.configs), work.now()
    start = request.starts_at or now
    if not now - request.duration < start <= now + FURTHEST_START:
        raise Invalid("starts_at", "The silence must start within a year, and end in the future.")
    comment, end = work.runtime.redactor().text(request.comment), start + request.duration
    row = add_silence(work, request.matchers, comment, actor.name, max(start, now), end)
    show_silence(work, config, row.id)
    details = {"matchers": row.matchers, "for": format_duration(request.duration)}
    audit.record(work, actor, "alert.silence.create", row.id, comment=row.comment, **details)
    return _present(actor, row, now)


@transactional
def preview_silence(work: UnitOfWork, actor: Actor, matchers: Sequence[Matcher]) -> SilencePreview:
    """The newest firing alerts that a silence with these matchers would match."""
    actor.require(Permission.VIEW)
    covered = _covered_by(work, matchers)
    count = work.execute(select(func.count()).select_from(alerts).where(*covered)).scalar_one()
    newest = islice(each_firing(work, *covered, at_once=PREVIEWED), PREVIEWED)
    return {
        "alerts": [(alert_id, event, subject_of(event)) for alert_id, event in newest],
        "count": count,
        "match": write_scope(matchers),
    }


@transactional
def end_silence(work: UnitOfWork, actor: Actor, silence_id: int) -> SilenceView:
    actor.require(Permission.RESPOND)
    raise_revision(work)
    now = work.now()
    if _find(work, silence_id).expires_at <= now:
        raise Conflict("This silence has already ended.")
    return _present(actor, end_silence_within(work, actor, silence_id), now)


def end_silence_within(work: UnitOfWork, actor: Actor, silence_id: int) -> SilenceRow:
    """The caller has raised the revision."""
    ended = update(silences).values(expires_at=work.now(), ended_by=actor.name)
    row = work.execute(ended.where(silences.c.id == silence_id).returning(silences)).one()
    audit.record(work, actor, "alert.silence.end", silence_id)
    return row


@transactional
def get_silence(work: UnitOfWork, actor: Actor, silence_id: int) -> SilenceView:
    actor.require(Permission.VIEW)
    return _present(actor, _find(work, silence_id), work.now())


@transactional
def list_silences(
    work: UnitOfWork, actor: Actor, state: str | None, page: PageRequest
) -> Page[SilenceView]:
    actor.require(Permission.VIEW)
    now = work.now()
    query = select(silences)
    if state is not None:
        is_over, has_begun = silences.c.expires_at <= now, silences.c.starts_at <= now
        in_state = (~is_over & ~has_begun, ~is_over & has_begun, is_over)
        query = query.where(in_state[STATES.index(state)])
    if state == "scheduled":
        return _soonest_first(work, actor, query, page, now)
    return read_page(work, query, page, lambda row: _present(actor, row, now))


def _soonest_first(
    work: UnitOfWork, actor: Actor, query: AnySelect, request: PageRequest, now: datetime
) -> Page[SilenceView]:
    order, rest = (silences.c.starts_at, silences.c.id), query
    if request.cursor is not None:
        last = silences.alias("last")
        its_start = select(last.c.starts_at).where(last.c.id == request.cursor).scalar_subquery()
        rest = query.where(tuple_(*order) > tuple_(its_start, literal(request.cursor)))
    rows = work.execute(rest.order_by(*order).limit(request.limit + 1)).all()
    return page_from(work, query, rows, request, lambda row: _present(actor, row, now))


def _find(work: UnitOfWork, silence_id: int) -> SilenceRow:
    row = work.execute(select(silences).where(silences.c.id == silence_id)).first()
    if row is None:
        raise NotFound(f"There is no silence {silence_id}.")
    return row


def _present(actor: Actor, row: SilenceRow, now: datetime) -> SilenceView:
    is_over = row.expires_at <= now
    obstacle = "This silence has already ended." if is_over else None
    matchers = [Matcher(**matcher) for matcher in row.matchers]
    return {
        "id": row.id,
        "uuid": row.uuid,
        "matchers": row.matchers,
        "match": write_matchers(row.matchers),
        "comment": row.comment,
        "starts_at": row.starts_at,
        "expires_at": row.expires_at,
        "created_by": row.created_by,
        "on_behalf_of": row.on_behalf_of,
        "window": row.window,
        "ended_by": row.ended_by,
        "cancelled": row.expires_at < row.starts_at,
        "swallowed": row.swallowed,
        "global": is_global(matchers),
        "warnings": list(filter(None, map(advice_on_value, matchers))),
        "state": "expired" if is_over else "scheduled" if now < row.starts_at else "active",
        "actions": {"end": actor.action(Permission.RESPOND, obstacle)},
    }


def add_silence(
    tx: Transaction,
    matchers: Sequence[Matcher],
    comment: str,
    author: str,
    starts_at: datetime,
    expires_at: datetime,
    window: str | None = None,
) -> SilenceRow:
    row = {
        "matchers": [asdict(matcher) for matcher in matchers],
        "comment": comment,
        "starts_at": starts_at,
        "expires_at": expires_at,
        "created_by": author,
        "updated_at": NOW,
        "swallowed": 0,
        "window": window,
    }
    added = tx.execute(insert(silences).values(row).returning(silences)).one()
    covered = select(literal(added.id), alerts.c.id).where(*_covered_by(tx, matchers))
    tx.execute(insert(silenced_alerts).from_select(["silence_id", "alert_id"], covered))
    return added


def _covered_by(tx: Transaction, matchers: Sequence[Matcher]) -> list[Condition]:
    return conditions_for(tx, matchers, alerts.c.state == FIRING)
