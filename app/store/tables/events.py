from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    LargeBinary,
    Sequence,
    Table,
    Text,
    Uuid,
    text,
)

from app.store.db import Timestamp, metadata

event_ids = Sequence("event_ids", metadata=metadata)

# The tables on the hot path have no foreign keys: each is pruned on its own schedule.
events = Table(
    "events",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("received_at", Timestamp, nullable=False),
    Column("source", Text(collation="C"), nullable=False),
    Column("key", Text(collation="C"), nullable=False),
    Column("cause", Text, nullable=False),
    Column("outcome", Text(collation="C"), nullable=False),
    Column("reason", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("alert_id", BigInteger),
    Column("anchor_id", BigInteger),
    Column("raw_id", Uuid(as_uuid=False)),
    # Null for a duplicate that says exactly what its anchor said.
    Column("body", JSON),
    Column("decisions", JSON),
    Column("has_rule_error", Boolean),
    # A `FiredStep` for each step or rule that looked for people to page.
    Column("fired_steps", JSON),
    Index("events_with_rule_error", "id", postgresql_where=text("has_rule_error")),
    Index("events_by_alert", "alert_id"),
    Index("events_thin", "anchor_id", postgresql_where=text("body IS NULL")),
    Index("events_by_source", "source", "id"),
    Index("events_by_outcome", "outcome", "id"),
)

raw_bodies = Table(
    "raw_bodies",
    metadata,
    Column("id", Uuid(as_uuid=False), primary_key=True),
    Column("received_at", Timestamp, nullable=False),
    Column("packed", LargeBinary, nullable=False),
)
