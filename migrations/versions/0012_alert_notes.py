"""Notes that people write on alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "alert_notes",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("alert_id", sa.BigInteger, nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("after_event_id", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("alert_notes_by_alert", "alert_notes", ["alert_id", "id"])
    op.create_index("alert_notes_by_key", "alert_notes", ["key", "id"])
    op.execute(
        """
        INSERT INTO alert_notes (alert_id, key, after_event_id, kind, author, text, created_at)
        SELECT id, key, id, 'acknowledged', acknowledged_by, acknowledged_note, acknowledged_at
        FROM alerts WHERE acknowledged_at IS NOT NULL AND acknowledged_note <> ''
        ORDER BY acknowledged_at
        """
    )
