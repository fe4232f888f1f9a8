"""Threads in chat, and the users whom Slack's members act as."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.create_table(
        "thread_alerts",
        sa.Column("channel", sa.Text(collation="C"), primary_key=True),
        sa.Column("thread", sa.Text(collation="C"), primary_key=True),
        sa.Column("key", sa.Text(collation="C"), primary_key=True),
        sa.Column("alert_id", sa.BigInteger, nullable=False),
        sa.Column("room", sa.Text(collation="C"), nullable=False),
        sa.Column("group_key", sa.Text(collation="C")),
        sa.Column("note", sa.Text),
        sa.Column("page_id", sa.BigInteger),
        sa.Column("posted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_resolved", sa.Boolean, nullable=False),
        sa.Column("is_gone", sa.Boolean, nullable=False),
    )
    op.create_index("thread_alerts_by_key", "thread_alerts", ["key"])
    op.create_index("thread_alerts_by_group", "thread_alerts", ["group_key", "posted_at"])
    op.create_table(
        "slack_members",
        sa.Column("member", sa.Text(collation="C"), primary_key=True),
        sa.Column("user_id", sa.BigInteger, nullable=False),
        sa.Column("linked_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("linked_by", sa.Text, nullable=False),
    )
