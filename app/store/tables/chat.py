from sqlalchemy import BigInteger, Boolean, Column, Index, Table, Text

from app.store.db import Timestamp, metadata

# The alerts that each thread is about.
thread_alerts = Table(
    "thread_alerts",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    # The service's id for the thread's first message.
    Column("thread", Text(collation="C"), primary_key=True),
    Column("key", Text(collation="C"), primary_key=True),
    Column("alert_id", BigInteger, nullable=False),
    # Where it was posted: the channel's own room at that time, or a person's address.
    Column("room", Text(collation="C"), nullable=False),
    Column("group_key", Text(collation="C")),
    Column("note", Text),
    Column("page_id", BigInteger),
    # When the thread began.
    Column("posted_at", Timestamp, nullable=False),
    # The channel has been sent this alert's resolve.
    Column("is_resolved", Boolean, nullable=False),
    Column("is_gone", Boolean, nullable=False),
    Index("thread_alerts_by_key", "key"),
    Index("thread_alerts_by_group", "group_key", "posted_at"),
)

# The user as whom each member of a Slack workspace presses buttons.
slack_members = Table(
    "slack_members",
    metadata,
    Column("member", Text(collation="C"), primary_key=True),
    Column("user_id", BigInteger, nullable=False),
    Column("linked_at", Timestamp, nullable=False),
    Column("linked_by", Text, nullable=False),
)
