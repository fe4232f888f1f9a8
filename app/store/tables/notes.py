from sqlalchemy import BigInteger, Column, Identity, Index, Table, Text

from app.store.db import Timestamp, metadata

# Kept for as long as their alert, which is longer than its events.
alert_notes = Table(
    "alert_notes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("alert_id", BigInteger, nullable=False),
    # The alert's dedup key, by which its later episodes find the note.
    Column("key", Text(collation="C"), nullable=False),
    # The alert's latest event at that time, which is the note's place on the timeline.
    Column("after_event_id", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Index("alert_notes_by_alert", "alert_id", "id"),
    Index("alert_notes_by_key", "key", "id"),
)
