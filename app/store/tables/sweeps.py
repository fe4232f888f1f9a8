from sqlalchemy import BigInteger, Column, Interval, Table, Text, Uuid

from app.store.db import Timestamp, metadata

sweeps = Table(
    "sweeps",
    metadata,
    Column("name", Text, primary_key=True),
    Column("epoch", BigInteger, nullable=False),
    Column("due_at", Timestamp, nullable=False),
    Column("started_at", Timestamp, nullable=False),
    Column("interval", Interval, nullable=False),
    # When a run last succeeded. Until one has, when the first began.
    Column("finished_at", Timestamp, nullable=False),
    Column("worker", Text, nullable=False),
    # Keeps other workers from overtaking a run that lasts long, or that no tick started.
    Column("leased_until", Timestamp),
    Column("lease_token", Uuid),
    # What the last run failed to do.
    Column("problem", Text),
    # Where a sweep has got to in work that takes several runs.
    Column("bookmark", Text),
)
