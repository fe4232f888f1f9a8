from sqlalchemy import BigInteger, Column, Identity, Index, Integer, Table, Text, text
from sqlalchemy.dialects.postgresql import JSONB

from app.db import Timestamp, metadata

deliveries = Table(
    "deliveries",
    metadata,
    # Drawn while the key is locked, so it orders one key's messages.
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("channel", Text(collation="C"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("key", Text(collation="C"), nullable=False),
    Column("group_key", Text),
    Column("alert_id", BigInteger),
    Column("event_id", BigInteger),
    Column("job_id", BigInteger),
    Column("state", Text(collation="C"), nullable=False),
    Column("created_at", Timestamp, nullable=False),
    # The start of the retry window. A replay moves it.
    Column("queued_at", Timestamp, nullable=False),
    Column("not_before", Timestamp, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease_token", BigInteger),
    Column("leased_until", Timestamp),
    Column("last_attempt_at", Timestamp),
    Column("last_error", Text),
    Column("finished_at", Timestamp),
    Column("note", Text),
    # How many rows shared its last attempt, if it is in a group.
    Column("group_size", Integer),
    # When its channel's fallback was offered it.
    Column("rerouted_at", Timestamp),
    # The time and the error of its first and latest failed attempts.
    Column("failures", JSONB),
    Index("deliveries_queue", "channel", "state", "id"),
    Index("deliveries_order", "key", "channel", "id", postgresql_where=text("finished_at IS NULL")),
    Index("deliveries_by_alert", "alert_id"),
    Index("deliveries_by_job", "job_id", postgresql_where=text("job_id IS NOT NULL")),
    Index(
        "deliveries_gathering",
        "channel",
        "group_key",
        "id",
        postgresql_where=text("group_key IS NOT NULL AND finished_at IS NULL"),
    ),
    # With room on its page, a row is leased without touching any index.
    postgresql_with={"fillfactor": 45},
)

# A group sends nothing until then: its message is in flight, or its interval is running.
group_holds = Table(
    "group_holds",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("group_key", Text, primary_key=True),
    Column("held_until", Timestamp, nullable=False),
    Column("lease_token", BigInteger),
)

channel_paces = Table(
    "channel_paces",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("spent_until", Timestamp, nullable=False),
)

channel_health = Table(
    "channel_health",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("first_try_failures", Integer, nullable=False, server_default="0"),
    Column("retries_held_until", Timestamp),
    Column("first_tries_held_until", Timestamp),
    Column("probing_until", Timestamp),
    Column("last_error", Text),
    Column("last_error_at", Timestamp),
    Column("last_delivered_at", Timestamp),
)
