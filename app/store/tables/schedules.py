from sqlalchemy import Column, Table, Text

from app.store.db import Timestamp, metadata

# A row for each enabled schedule.
schedule_times = Table(
    "schedule_times",
    metadata,
    Column("name", Text, primary_key=True),
    Column("due_at", Timestamp, nullable=False),
    # What `due_at` was worked out from.
    Column("timing", Text, nullable=False),
    Column("timed_since", Timestamp, nullable=False),
)
