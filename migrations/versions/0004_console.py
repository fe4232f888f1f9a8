"""Users and sessions, tallies for the overview, and what the console's lists need."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_accounts()
    _create_tallies()
    op.create_table(
        "silenced_alerts",
        sa.Column("silence_id", sa.BigInteger(), primary_key=True),
        sa.Column("alert_id", sa.BigInteger(), primary_key=True),
    )
    op.create_index("silenced_alerts_by_alert", "silenced_alerts", ["alert_id"])
    for name, columns, condition in (
        ("alerts_acknowledged", ["acknowledged_at"], "acknowledged_at IS NOT NULL"),
        ("alerts_unusual", ["state", "severity", "id"], "severity <> 'warning'"),
    ):
        op.create_index(name, "alerts", columns, postgresql_where=sa.text(condition))
    for table in ("check_targets", "heartbeat_times"):
        op.add_column(table, sa.Column("history", sa.Text(), nullable=False, server_default=""))


def _create_accounts() -> None:
    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text()),
        sa.Column("subject", sa.Text(), unique=True),
        sa.Column("link_digest", sa.Text(), unique=True),
        sa.Column("link_expires_at", TIME),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("signed_in_at", TIME),
    )
    op.create_table(
        "sessions",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("digest", sa.Text(), nullable=False, unique=True),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
    )
    op.create_table(
        "sign_in_attempts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("key", sa.Text(), nullable=False, index=True),
        sa.Column("at", TIME, nullable=False),
    )


def _create_tallies() -> None:
    op.create_table(
        "outcome_tallies",
        sa.Column("minute", TIME, primary_key=True),
        sa.Column("outcome", sa.Text(), primary_key=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "name_tallies",
        sa.Column("hour", TIME, primary_key=True),
        sa.Column("source", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "tallied",
        sa.Column("only_row", sa.Boolean(), primary_key=True),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
    )
