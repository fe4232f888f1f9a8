"""Starting, ending and listing silences."""

from dataclasses import asdict
from datetime import datetime

from sqlalchemy import insert, select, update

from app.access import audit
from app.access.roles import Actor, Permission
from app.config.store import raise_revision
from app.db import AnyRow
from app.durations import format_duration
from app.errors import Conflict, Invalid, NotFound
from app.paging import PageRequest, View, read_page
from app.runtime import Work, transactional
from app.silences.model import Matcher, is_global
from app.silences.schemas import SilenceRequest
from app.silences.tables import silences

STATES = ("active", "expired")


@transactional
def create_silence(work: Work, actor: Actor, request: SilenceRequest) -> View:
    actor.require(Permission.RESPOND)
    _check_scope(request)
    raise_revision(work)
    now = work.now()
    matchers = [asdict(matcher) for matcher in request.matchers]
    row = work.execute(
        insert(silences)
        .values(
            matchers=matchers,
            comment=work.runtime.redactor().text(request.comment),
            starts_at=now,
            expires_at=now + request.duration,
            created_by=actor.name,
            swallowed=0,
        )
        .returning(silences)
    ).one()
    details = {"matchers": matchers, "for": format_duration(request.duration)}
    audit.record(work, actor, "alert.silence.create", row.id, comment=row.comment, **details)
    return _present(actor, row, now)


@transactional
def end_silence(work: Work, actor: Actor, silence_id: int) -> View:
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
def get_silence(work: Work, actor: Actor, silence_id: int) -> View:
    actor.require(Permission.VIEW)
    return _present(actor, _find(work, silence_id), work.now())


@transactional
def list_silences(work: Work, actor: Actor, state: str | None, page: PageRequest) -> View:
    actor.require(Permission.VIEW)
    now = work.now()
    query = select(silences)
    if state is not None:
        is_active = silences.c.expires_at > now
        query = query.where(is_active if state == "active" else ~is_active)
    return read_page(work, query, page, lambda row: _present(actor, row, now))


def _check_scope(request: SilenceRequest) -> None:
    if request.is_global and request.matchers:
        raise Invalid("matchers", "A global silence has none. Remove them, or remove global.")
    if not request.is_global and not request.matchers:
        raise Invalid("matchers", 'Give at least one, or send "global": true with "confirm": true.')
    if is_global(request.matchers) and not request.confirm:
        raise Invalid("confirm", 'This would silence every alert. Add "confirm": true to do so.')


def _find(work: Work, silence_id: int) -> AnyRow:
    row = work.execute(select(silences).where(silences.c.id == silence_id)).first()
    if row is None:
        raise NotFound(f"There is no silence {silence_id}.")
    return row


def _present(actor: Actor, row: AnyRow, now: datetime) -> View:
    is_active = now < row.expires_at
    obstacle = None if is_active else "This silence has already ended."
    return {
        **row._asdict(),
        "global": is_global(Matcher(**matcher) for matcher in row.matchers),
        "state": "active" if is_active else "expired",
        "actions": {"end": actor.action(Permission.RESPOND, obstacle)},
    }
