from sqlalchemy import BigInteger, Boolean, Column, Table, Text

from app.store.db import Timestamp, metadata

outcome_tallies = Table(
    "outcome_tallies",
    metadata,
    Column("minute", Timestamp, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
)

# Firing events that were not duplicates. An hour that is over keeps only its noisiest names.
name_tallies = Table(
    "name_tallies",
    metadata,
    Column("hour", Timestamp, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
)

# One row: the last event that the tallies include.
tallied = Table(
    "tallied",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("event_id", BigInteger, nullable=False),
)
