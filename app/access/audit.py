"""The append-only record of what people changed."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypedDict

from sqlalchemy import insert, select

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
    query = select(audit_entries).where(*equal_to(audit_entries, filters))
    return read_page(
        work,
        query,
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
