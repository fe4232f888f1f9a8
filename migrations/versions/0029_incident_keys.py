"""Give an incident a new key at its paging service once it has been acknowledged."""

import sqlalchemy as sa
from alembic import op

revision = "0029"
down_revision = "0028"

TABLE = "acknowledged_incidents"


def upgrade() -> None:
    op.alter_column(TABLE, "acknowledged_at", nullable=True)
    op.add_column(TABLE, sa.Column("new_key", sa.Text))
    op.add_column(
        TABLE, sa.Column("keys_to_close", sa.ARRAY(sa.Text), nullable=False, server_default="{}")
    )
    op.add_column(TABLE, sa.Column("closed_at", sa.DateTime(timezone=True)))
