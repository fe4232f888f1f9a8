"""The append-only record of what people changed."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, func, insert, select

from app.access.roles import Actor, Permission
from app.store.db import NOW
from app.store.paging import Page, PageRequest, equal_to, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.access import audit_entries


class AuditEntryView(TypedDict):
    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    details: dict[str, Any]


def record(
    work: UnitOfWork, actor: Actor, action: str, subject: str | int, /, **details: Any
) -> None:
    """Call it in the transaction that makes the change."""
    work.execute(
        insert(audit_entries).values(
            at=NOW,
            actor=actor.name,
            action=action,
            subject=str(subject),
            details=work.runtime.redactor().document(details),
        )
    )


@transactional
def list_entries(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, Any], page: PageRequest
) -> Page[AuditEntryView]:
    actor.require(Permission.VIEW)
    return _read(work, equal_to(audit_entries, filters), page)


@transactional
def search_entries(
    work: UnitOfWork, actor: Actor, filters: Mapping[str, str], page: PageRequest
) -> Page[AuditEntryView]:
    """In any case. A name finds both the user and the token, and part of an action is enough."""
    actor.require(Permission.VIEW)
    conditions: list[ColumnElement[bool]] = []
    if name := filters.get("actor", "").lower():
        conditions.append(func.lower(audit_entries.c.actor).in_([name, f"@{name}"]))
    for word in filters.get("action", "").split():
        conditions.append(audit_entries.c.action.icontains(word, autoescape=True))
    if subject := filters.get("subject", "").lower():
        conditions.append(func.lower(audit_entries.c.subject) == subject)
    return _read(work, conditions, page)


@transactional
def last_change(work: UnitOfWork, actor: Actor, kind: str, name: str) -> AuditEntryView | None:
    """The entry for the last time that this item of configuration was saved."""
    actor.require(Permission.VIEW)
    saved = audit_entries.c.action.in_([f"alert.{kind}.create", f"alert.{kind}.update"])
    found = _read(work, [saved, audit_entries.c.subject == name], PageRequest(1))["items"]
    return found[0] if found else None


@transactional
def recent_names(work: UnitOfWork, actor: Actor) -> dict[str, list[str]]:
    """The actors and actions of the latest entries, to suggest as filters."""
    actor.require(Permission.VIEW)
    latest = select(audit_entries).order_by(audit_entries.c.id.desc()).limit(2000).subquery()
    pairs = work.execute(select(latest.c.actor, latest.c.action).distinct()).all()
    return {
        "actors": sorted({pair.actor for pair in pairs}),
        "actions": sorted({pair.action for pair in pairs}),
    }


def _read(
    work: UnitOfWork, conditions: Sequence[ColumnElement[bool]], page: PageRequest
) -> Page[AuditEntryView]:
    return read_page(
        work,
        select(audit_entries).where(*conditions),
        page,
        lambda row: {
            "id": row.id,
            "at": row.at,
            "actor": row.actor,
            "action": row.action,
            "subject": row.subject,
            "details": row.details,
        },
    )
