from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Table, Text

from app.store.db import Timestamp, metadata

monitor_watches = Table(
    "monitor_watches",
    metadata,
    # The dedup key of its alert.
    Column("key", Text(collation="C"), primary_key=True),
    Column("monitor", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("since", Timestamp, nullable=False),
    Column("value", Double, nullable=False),
    Column("summary", Text, nullable=False),
    Column("fired_as", Text),
    Column("cleared_at", Timestamp),
)

# At most one row: the evaluator's last run.
evaluator = Table(
    "evaluator",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("evaluated_at", Timestamp, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("worker", Text, nullable=False),
    # For each monitor, its source's state and detail.
    Column("sources", JSON, nullable=False),
    # What the next run needs in order to count restarts.
    Column("restarts", JSON, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("host", Text, primary_key=True),
    Column("process", Text, primary_key=True),
    Column("queues", JSON, nullable=False),
    Column("seen_at", Timestamp, nullable=False),
    # The secrets and programs that it could not find, for the configuration of that revision.
    Column("revision", BigInteger),
    Column("lacks", JSON, nullable=False, server_default="[]"),
)
