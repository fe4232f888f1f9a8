"""The append-only record of what people changed."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import insert, select

from app.access.roles import Actor, Permission
from app.store.db import NOW
from app.store.paging import PageRequest, View, equal_to, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.access import audit_entries


def record(
    work: UnitOfWork, actor: Actor, action: str, subject: str | int, /, **details: Any
) -> None:
    """Add an entry in the transaction that makes the change."""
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
) -> View:
    actor.require(Permission.VIEW)
    return read_page(work, select(audit_entries).where(*equal_to(audit_entries, filters)), page)
