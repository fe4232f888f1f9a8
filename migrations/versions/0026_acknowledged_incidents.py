"""Remember which incidents Tocsin has acknowledged at a paging service."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.create_table(
        "acknowledged_incidents",
        sa.Column("channel", sa.Text(collation="C"), primary_key=True),
        sa.Column("incident", sa.Text(collation="C"), primary_key=True),
        sa.Column("acknowledged_at", sa.DateTime(timezone=True), nullable=False),
    )
