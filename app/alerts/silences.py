"""Starting, ending and listing silences."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import islice
from typing import TypedDict

import msgspec
from sqlalchemy import ColumnElement, Text, cast, func, insert, select, update

from app.access import audit
from app.access.roles import Action, Actor, Permission
from app.base.durations import format_duration
from app.base.errors import Conflict, Invalid, NotFound
from app.domain.events.model import Event
from app.domain.policies.silence import Matcher, is_global
from app.domain.policies.silence_request import SilenceRequest
from app.store.alert_queries import BODY, each_firing
from app.store.configuration import raise_revision
from app.store.db import Transaction
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import SilenceRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.silences import silences

STATES = ("scheduled", "active", "expired")
MOST_PREVIEWED = 1000
FURTHEST_START = timedelta(days=366)


# Declared by a call, because `global` is a Python keyword.
_Scope = TypedDict("_Scope", {"global": bool})


class SilenceView(_Scope):
    id: int
    matchers: list[dict[str, str]]
    comment: str
    starts_at: datetime
    expires_at: datetime
    created_by: str
    window: str | None
    ended_by: str | None
    swallowed: int
    state: str
    actions: dict[str, Action]


class SilencePreview(TypedDict):
    alerts: list[tuple[int, Event]]
    is_all: bool


@transactional
def create_silence(work: UnitOfWork, actor: Actor, request: SilenceRequest) -> SilenceView:
    actor.require(Permission.RESPOND)
    raise_revision(work)
    now = work.now()
    start = request.starts_at or now
    if not now - request.duration < start <= now + FURTHEST_START:
        raise Invalid("starts_at", "The silence must start within a year, and end in the future.")
    comment, end = work.runtime.redactor().text(request.comment), start + request.duration
    row = add_silence(work, request.matchers, comment, actor.name, max(start, now), end)
    details = {"matchers": row.matchers, "for": format_duration(request.duration)}
    audit.record(work, actor, "alert.silence.create", row.id, comment=row.comment, **details)
    return _present(actor, row, now)


@transactional
def preview_silence(work: UnitOfWork, actor: Actor, matchers: Sequence[Matcher]) -> SilencePreview:
    """The newest firing alerts that a silence with these matchers would match."""
    actor.require(Permission.VIEW)
    matching = list(islice(matching_alerts(work, matchers), MOST_PREVIEWED))
    return {"alerts": matching, "is_all": len(matching) < MOST_PREVIEWED}


@transactional
def end_silence(work: UnitOfWork, actor: Actor, silence_id: int) -> SilenceView:
    actor.require(Permission.RESPOND)
    raise_revision(work)
    now = work.now()
    if _find(work, silence_id).expires_at <= now:
        raise Conflict("This silence has already ended.")
    ended = update(silences).where(silences.c.id == silence_id)
    row = work.execute(ended.values(expires_at=now, ended_by=actor.name).returning(silences)).one()
    audit.record(work, actor, "alert.silence.end", silence_id)
    return _present(actor, row, now)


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
    return read_page(work, query, page, lambda row: _present(actor, row, now))


def _find(work: UnitOfWork, silence_id: int) -> SilenceRow:
    row = work.execute(select(silences).where(silences.c.id == silence_id)).first()
    if row is None:
        raise NotFound(f"There is no silence {silence_id}.")
    return row


def _present(actor: Actor, row: SilenceRow, now: datetime) -> SilenceView:
    is_over = row.expires_at <= now
    obstacle = "This silence has already ended." if is_over else None
    return {
        "id": row.id,
        "matchers": row.matchers,
        "comment": row.comment,
        "starts_at": row.starts_at,
        "expires_at": row.expires_at,
        "created_by": row.created_by,
        "window": row.window,
        "ended_by": row.ended_by,
        "swallowed": row.swallowed,
        "global": is_global(Matcher(**matcher) for matcher in row.matchers),
        "state": "expired" if is_over else "scheduled" if now < row.starts_at else "active",
        "actions": {"end": actor.action(Permission.RESPOND, obstacle)},
    }


_INSERT_SILENCED = "INSERT INTO silenced_alerts SELECT %(silence)s, unnest(%(alerts)s::bigint[])"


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
        "swallowed": 0,
        "window": window,
    }
    added = tx.execute(insert(silences).values(row).returning(silences)).one()
    matching = [alert_id for alert_id, _ in matching_alerts(tx, matchers)]
    tx.execute_sql(_INSERT_SILENCED, {"silence": added.id, "alerts": matching})
    return added


def matching_alerts(tx: Transaction, matchers: Sequence[Matcher]) -> Iterator[tuple[int, Event]]:
    prefilters = [
        _prefilter(matcher) for matcher in matchers if matcher.op == "=" and matcher.value
    ]
    for alert_id, event in each_firing(tx, *prefilters):
        if all(matcher.matches(event) for matcher in matchers):
            yield alert_id, event


def _prefilter(matcher: Matcher) -> ColumnElement[bool]:
    """Lets the database skip most of the alerts that cannot match."""
    if matcher.field in ("source", "name", "host", "severity"):
        return alerts.c[matcher.field] == matcher.value
    return func.strpos(cast(BODY, Text), msgspec.json.encode(matcher.value).decode()) > 0
