from sqlalchemy import Column, Table, Text

from app.store.db import Timestamp, metadata

heartbeat_times = Table(
    "heartbeat_times",
    metadata,
    Column("name", Text, primary_key=True),
    Column("created_at", Timestamp, nullable=False),
    Column("last_ping_at", Timestamp),
    Column("late_at", Timestamp, nullable=False, index=True),
    Column("history", Text, nullable=False, server_default=""),
)
