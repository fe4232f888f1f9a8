"""Urgency, summaries and withdrawn messages in the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TIME = sa.DateTime(timezone=True)

# Rows that have finished stay as they are, so nothing old is sent again.
ORDER_PENDING = """
    UPDATE deliveries AS d
    SET turn = 0, urgency = coalesce((
        SELECT CASE
            WHEN d.kind = 'fired' AND severity = 'critical' THEN 0
            WHEN severity = 'info' THEN 3
            WHEN d.kind = 'fired' OR (d.kind = 'reminder' AND severity = 'critical') THEN 1
            ELSE 2
        END
        FROM alerts WHERE alerts.id = d.alert_id
    ), 0)
    WHERE finished_at IS NULL
"""


def upgrade() -> None:
    _extend_deliveries()
    _index_deliveries()
    for name in ("busy_since", "measured_at", "summary_at"):
        op.add_column("channel_paces", sa.Column(name, TIME))
    op.add_column("channel_paces", sa.Column("summary_key", sa.Text()))
    op.create_table(
        "open_summaries",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("channel", sa.Text(collation="C"), nullable=False),
    )
    op.create_table(
        "channels_off",
        sa.Column("channel", sa.Text(collation="C"), primary_key=True),
        sa.Column("since", TIME, nullable=False),
        sa.Column("caught_up_to", sa.BigInteger(), nullable=False, server_default="0"),
    )
    op.drop_column("channel_health", "probing_until")
    op.add_column("channel_health", sa.Column("paused_until", TIME))
    op.add_column("channel_health", _flag("is_answering"))


def _extend_deliveries() -> None:
    recipient = sa.Column("recipient", sa.Text(collation="C"), nullable=False, server_default="")
    op.add_column("deliveries", recipient)
    urgency = sa.Column("urgency", sa.SmallInteger(), nullable=False, server_default="1")
    op.add_column("deliveries", urgency)
    for name in ("turn", "turn_key", "withdrawn_revision", "inhibited_by"):
        op.add_column("deliveries", sa.Column(name, sa.BigInteger()))
    for name in ("is_overdue", "is_plain", "is_summarised"):
        op.add_column("deliveries", _flag(name))
    op.add_column("deliveries", sa.Column("resume_at", TIME))
    op.add_column("deliveries", sa.Column("message_id", sa.Text()))
    op.execute(ORDER_PENDING)
    # For what the previous release's processes queue until they are replaced.
    op.alter_column("deliveries", "turn", server_default="0")


def _index_deliveries() -> None:
    op.drop_index("deliveries_queue")
    op.drop_index("deliveries_gathering")
    for name, columns, condition in (
        ("ready", ["channel", "urgency", "turn", "id", "not_before"], "turn IS NOT NULL"),
        ("turns", ["turn_key", "turn"], "turn_key IS NOT NULL"),
        (
            "gathering",
            ["channel", "group_key", "id"],
            "group_key IS NOT NULL AND state = 'pending'",
        ),
        ("finished", ["channel", "state", "id"], "state <> 'pending'"),
        ("summarised", ["group_key"], "is_summarised"),
        ("resumable", ["id"], "resume_at IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.create_index(f"deliveries_{name}", "deliveries", columns, postgresql_where=where)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default="false")
