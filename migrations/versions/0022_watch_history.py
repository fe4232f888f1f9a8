"""Heartbeats' runs and pings, and the uptime of check targets."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("check_targets", sa.Column("response_ms", sa.Double))
    op.add_column(
        "check_targets", sa.Column("tallies", sa.JSON, nullable=False, server_default="[]")
    )
    op.create_table(
        "check_uptime",
        sa.Column("key", sa.Text(collation="C"), primary_key=True),
        sa.Column("check", sa.Text, nullable=False, index=True),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("hours", sa.JSON, nullable=False),
        sa.Column("days", sa.JSON, nullable=False),
    )
    op.add_column("heartbeat_times", sa.Column("counted_at", sa.DateTime(timezone=True)))
    op.add_column(
        "heartbeat_times", sa.Column("runs", sa.JSON, nullable=False, server_default="[]")
    )
    op.add_column("heartbeat_times", sa.Column("hangs_at", sa.DateTime(timezone=True), index=True))
    op.add_column("heartbeat_times", sa.Column("last_run_seconds", sa.Double))
    op.create_table(
        "heartbeat_pings",
        sa.Column("heartbeat", sa.Text, primary_key=True),
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("exit_status", sa.BigInteger),
        sa.Column("rid", sa.Text),
        sa.Column("run_seconds", sa.Double),
        sa.Column("output", sa.Text, nullable=False),
    )
