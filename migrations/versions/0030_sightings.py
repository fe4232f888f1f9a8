"""What each repeat of an alert changes, in a narrow table of its own."""

import sqlalchemy as sa
from alembic import op

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    moment = sa.DateTime(timezone=True)
    op.create_table(
        "sightings",
        sa.Column("key", sa.Text(collation="C"), primary_key=True),
        sa.Column("alert_id", sa.BigInteger),
        sa.Column("series", sa.LargeBinary),
        sa.Column("last_seen_at", moment),
        sa.Column("repeats", sa.BigInteger),
        sa.Column("expires_at", moment),
        sa.Column("anchor_at", moment),
        sa.Column("forget_at", moment),
        postgresql_with={"fillfactor": 45},
    )
    op.execute(
        """
        INSERT INTO sightings (key, alert_id, last_seen_at, repeats, expires_at, anchor_at)
        SELECT key, id, last_seen_at, repeats, expires_at, anchor_at FROM alerts
        WHERE resolved_at IS NULL AND expires_at IS NOT NULL
        """
    )
    op.drop_column("alerts", "expires_at")
    op.add_column("alerts", sa.Column("decision_digest", sa.BigInteger))
    op.drop_table("sender_series")
