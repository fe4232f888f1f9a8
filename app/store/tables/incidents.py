from sqlalchemy import Column, Table, Text

from app.store.db import Timestamp, metadata

# The incidents that Tocsin has acknowledged at a paging service, and has not closed since.
acknowledged_incidents = Table(
    "acknowledged_incidents",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("incident", Text(collation="C"), primary_key=True),
    Column("acknowledged_at", Timestamp, nullable=False),
)
