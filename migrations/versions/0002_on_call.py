"""Grouping, rate limits, fallbacks, inhibition, escalation and maintenance windows."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TIME = sa.DateTime(timezone=True)
BYTEWISE = sa.Text(collation="C")


def upgrade() -> None:
    _extend_alerts()
    _extend_outbox()
    op.add_column("silences", sa.Column("window", sa.Text()))
    _partial_index(
        "silences_by_window", "silences", ["window", "starts_at"], '"window" IS NOT NULL'
    )


def _extend_alerts() -> None:
    op.add_column("alerts", sa.Column("groups", sa.JSON()))
    op.add_column("alerts", sa.Column("clocks", sa.JSON()))
    op.add_column("alerts", sa.Column("escalate_at", TIME))
    op.add_column("alerts", sa.Column("inhibited_by", sa.BigInteger()))
    op.add_column("alerts", sa.Column("inhibition_token", BYTEWISE))
    _partial_index("alerts_escalating", "alerts", ["escalate_at"], "escalate_at IS NOT NULL")
    _partial_index("alerts_inhibited", "alerts", ["id"], "inhibited_by IS NOT NULL")
    op.create_table(
        "inhibitors",
        sa.Column("token", BYTEWISE, primary_key=True),
        sa.Column("alert_id", sa.BigInteger(), primary_key=True),
        sa.Column("inhibition", sa.Text(), nullable=False),
    )
    op.create_index("inhibitors_by_alert", "inhibitors", ["alert_id"])


def _extend_outbox() -> None:
    op.add_column("deliveries", sa.Column("note", sa.Text()))
    op.add_column("deliveries", sa.Column("group_size", sa.Integer()))
    op.add_column("deliveries", sa.Column("rerouted_at", TIME))
    _partial_index(
        "deliveries_gathering",
        "deliveries",
        ["channel", "group_key", "id"],
        "group_key IS NOT NULL AND finished_at IS NULL",
    )
    op.create_table(
        "group_holds",
        sa.Column("channel", BYTEWISE, primary_key=True),
        sa.Column("group_key", sa.Text(), primary_key=True),
        sa.Column("held_until", TIME, nullable=False),
        sa.Column("lease_token", sa.BigInteger()),
    )
    op.create_table(
        "channel_paces",
        sa.Column("channel", BYTEWISE, primary_key=True),
        sa.Column("spent_until", TIME, nullable=False),
    )


def _partial_index(name: str, table: str, columns: list[str], condition: str) -> None:
    op.create_index(name, table, columns, postgresql_where=sa.text(condition))
