"""Pages that wait for a runbook, and the evidence that it attaches."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("hold", sa.JSON))
    op.add_column("alerts", sa.Column("evidence", sa.JSON))
    op.add_column("deliveries", sa.Column("held_until", sa.DateTime(timezone=True)))
