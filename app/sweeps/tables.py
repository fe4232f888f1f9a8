from sqlalchemy import BigInteger, Column, Table, Text

from app.db import Timestamp, metadata

sweeps = Table(
    "sweeps",
    metadata,
    Column("name", Text, primary_key=True),
    Column("epoch", BigInteger, nullable=False),
    Column("due_at", Timestamp, nullable=False),
    Column("started_at", Timestamp, nullable=False),
    # When a pass last ran to its end.
    Column("finished_at", Timestamp),
    Column("worker", Text, nullable=False),
)
