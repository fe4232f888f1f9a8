"""Which items a configuration file manages."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

from sqlalchemy import delete, select

from app.store.db import Transaction, upsert
from app.store.tables.config import managed_items

# A kind and a name.
ItemId = tuple[str, str]

Edited = TypeVar("Edited", bound=Mapping[str, Any])


def read_managed_items(tx: Transaction, kind: str | None = None) -> dict[ItemId, str]:
    """For each managed item, the file or folder that it last came from."""
    query = select(managed_items)
    rows = tx.execute(query if kind is None else query.where(managed_items.c.kind == kind))
    return {(row.kind, row.name): row.origin for row in rows}


def mark(tx: Transaction, items: Iterable[ItemId], origin: str) -> None:
    rows = [{"kind": kind, "name": name, "origin": origin} for kind, name in items]
    upsert(tx, managed_items, rows)


def unmark(tx: Transaction, kind: str, name: str) -> str | None:
    this_one = delete(managed_items).where(
        managed_items.c.kind == kind, managed_items.c.name == name
    )
    return tx.execute(this_one.returning(managed_items.c.origin)).scalar()


def warning_about(name: str, origin: str) -> str:
    return f"{name} is managed by {origin}. Change it there too, or the next apply will undo this."


def warned_if_managed(edited: Edited) -> Edited:
    """The view of an edited item, with one more of its `warnings` if a file manages the item."""
    if (origin := edited["managed_by"]) is None:
        return edited
    warnings = [warning_about(edited["name"], origin), *edited.get("warnings", ())]
    return cast(Edited, {**edited, "warnings": warnings})
