"""Whom each alert pages, and whom each step found."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("paging", sa.JSON))
    op.add_column("alerts", sa.Column("unreached_at", sa.DateTime(timezone=True)))
    op.create_index(
        "alerts_unreached",
        "alerts",
        ["unreached_at"],
        postgresql_where=sa.text("unreached_at IS NOT NULL"),
    )
    op.add_column("events", sa.Column("fired_steps", sa.JSON))
    op.add_column("sweeps", sa.Column("bookmark", sa.Text))
