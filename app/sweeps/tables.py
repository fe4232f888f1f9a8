from sqlalchemy import BigInteger, Column, Interval, Table, Text

from app.db import Timestamp, metadata

sweeps = Table(
    "sweeps",
    metadata,
    Column("name", Text, primary_key=True),
    Column("epoch", BigInteger, nullable=False),
    Column("due_at", Timestamp, nullable=False),
    Column("started_at", Timestamp, nullable=False),
    Column("interval", Interval, nullable=False),
    # When a pass last ran to its end, or else when the first one began.
    Column("finished_at", Timestamp, nullable=False),
    Column("worker", Text, nullable=False),
)
