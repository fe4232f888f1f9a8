from sqlalchemy import JSON, Boolean, Column, Integer, Table, Text

from app.store.db import Timestamp, metadata

check_times = Table(
    "check_times",
    metadata,
    Column("name", Text, primary_key=True),
    Column("due_at", Timestamp, nullable=False),
)

check_targets = Table(
    "check_targets",
    metadata,
    # The dedup key of its alert.
    Column("key", Text(collation="C"), primary_key=True),
    Column("check", Text, nullable=False, index=True),
    Column("target", Text, nullable=False),
    Column("settled", Text),
    Column("has_fired", Boolean, nullable=False),
    Column("streak", Integer, nullable=False),
    Column("ring", JSON, nullable=False),
    Column("certificate_expires_at", Timestamp),
    Column("history", Text, nullable=False, server_default=""),
    # Set from when its check falls due until its answer is recorded.
    Column("due_since", Timestamp),
    # Whether its last probe ended well before the timeout.
    Column("was_quick", Boolean),
)
