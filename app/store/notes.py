"""Stores what people write on alerts: plain notes, and those that come with an action."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import TypedDict

from sqlalchemy import func, insert, literal, select

from app.store.db import NOW, AnyRow, Transaction
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.notes import alert_notes


class NoteKind(StrEnum):
    """Apart from `NOTE`, the cause of the event that the note came with."""

    NOTE = "note"
    ACKNOWLEDGED = "acknowledged"
    UNACKNOWLEDGED = "unacknowledged"
    CLOSED = "closed"


class NoteView(TypedDict):
    id: int
    alert_id: int
    kind: str
    author: str
    text: str
    created_at: datetime


def store_notes(
    tx: Transaction, alert_ids: Sequence[int], kind: NoteKind, author: str, text: str
) -> list[NoteView]:
    """Store the same note, already redacted, on each alert. An empty one is not stored."""
    if not text.strip():
        return []
    # With a bare id, the planner may walk the primary key back through every later event.
    latest_event = select(func.max(events.c.id + 0)).where(events.c.alert_id == alerts.c.id)
    values = {
        "alert_id": alerts.c.id,
        "key": alerts.c.key,
        "after_event_id": func.coalesce(latest_event.scalar_subquery(), alerts.c.id),
        "kind": literal(kind.value),
        "author": literal(author),
        "text": literal(text),
        "created_at": NOW,
    }
    rows = select(*values.values()).where(alerts.c.id.in_(alert_ids))
    added = insert(alert_notes).from_select(list(values), rows).returning(alert_notes)
    return [present_note(row) for row in tx.execute(added)]


def present_note(row: AnyRow) -> NoteView:
    return {
        "id": row.id,
        "alert_id": row.alert_id,
        "kind": row.kind,
        "author": row.author,
        "text": row.text,
        "created_at": row.created_at,
    }
