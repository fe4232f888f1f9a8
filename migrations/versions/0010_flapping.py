"""Conditions that flap, and the resolves that are held for them."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    moment = sa.DateTime(timezone=True)
    for column in (
        sa.Column("flap_id", sa.BigInteger),
        sa.Column("flapping_until", moment),
        sa.Column("first_acknowledged_at", moment),
        sa.Column("recovery", sa.Text),
    ):
        op.add_column("alerts", column)
    op.execute(
        "UPDATE alerts SET first_acknowledged_at = acknowledged_at"
        " WHERE acknowledged_at IS NOT NULL"
    )
    has_ended = sa.text("resolved_at IS NOT NULL")
    op.create_index("alerts_ended_by_key", "alerts", ["key", "id"], postgresql_where=has_ended)
    op.create_table(
        "flaps",
        sa.Column("key", sa.Text(collation="C"), primary_key=True),
        sa.Column("firings", sa.JSON, nullable=False),
        sa.Column("ended_at", moment, nullable=False),
        sa.Column("clocks", sa.JSON),
        sa.Column("flap_id", sa.BigInteger),
        sa.Column("alert_id", sa.BigInteger),
        sa.Column("settles_at", moment),
        sa.Column("held_channels", JSONB, nullable=False),
        sa.Column("ended_alert", sa.JSON),
    )
    op.create_index("flaps_by_age", "flaps", ["ended_at"])
    is_flapping = sa.text("flap_id IS NOT NULL")
    op.create_index("flaps_under_way", "flaps", ["settles_at"], postgresql_where=is_flapping)
