"""What checks, heartbeats and monitors keep between runs."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, Table, Text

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
    Column("response_ms", Double),
    # The uptime of the current hour.
    Column("tallies", JSON, nullable=False, server_default="[]"),
)

# The uptime of the hours and days that are over. It outlasts turning the check off.
check_uptime = Table(
    "check_uptime",
    metadata,
    Column("key", Text(collation="C"), primary_key=True),
    Column("check", Text, nullable=False, index=True),
    Column("target", Text, nullable=False),
    Column("hours", JSON, nullable=False),
    Column("days", JSON, nullable=False),
)


heartbeat_times = Table(
    "heartbeat_times",
    metadata,
    Column("name", Text, primary_key=True),
    Column("created_at", Timestamp, nullable=False),
    Column("last_ping_at", Timestamp),
    Column("late_at", Timestamp, nullable=False, index=True),
    Column("history", Text, nullable=False, server_default=""),
    # When the last ping came, or the cron time that it came early for.
    Column("counted_at", Timestamp),
    # Those that have started and not ended, and when the first of them runs out of grace.
    Column("runs", JSON, nullable=False, server_default="[]"),
    Column("hangs_at", Timestamp, index=True),
    Column("last_run_seconds", Double),
)

# The latest pings of each heartbeat, which numbers its own.
heartbeat_pings = Table(
    "heartbeat_pings",
    metadata,
    Column("heartbeat", Text, primary_key=True),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("received_at", Timestamp, nullable=False),
    Column("kind", Text, nullable=False),
    Column("exit_status", BigInteger),
    Column("rid", Text),
    Column("run_seconds", Double),
    Column("output", Text, nullable=False),
)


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
    # The names of the secrets that it has as variables or files.
    Column("local_secrets", JSON, nullable=False, server_default="[]"),
)


restore_drills = Table(
    "restore_drills",
    metadata,
    Column("verified_at", Timestamp, primary_key=True),
    Column("backup_taken_at", Timestamp, nullable=False),
    Column("rows", BigInteger, nullable=False),
)
