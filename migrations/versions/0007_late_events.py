"""What is remembered about late events and about senders."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("supersedes", sa.BigInteger))
    op.add_column("resolutions", sa.Column("stale_event_id", sa.BigInteger))
    op.add_column("resolutions", sa.Column("stale_started_at", sa.DateTime(timezone=True)))
    op.add_column("resolutions", sa.Column("recheck_at", sa.DateTime(timezone=True)))
    op.create_index(
        "resolutions_to_recheck",
        "resolutions",
        ["recheck_at"],
        postgresql_where=sa.text("recheck_at IS NOT NULL"),
    )
    op.create_table(
        "sender_series",
        sa.Column("key", sa.Text(collation="C"), primary_key=True),
        sa.Column("forget_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("members", sa.JSON, nullable=False),
        postgresql_with={"fillfactor": 50},
    )
