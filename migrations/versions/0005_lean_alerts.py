"""An alert need not repeat its opening event's body, and busy rows get room to be updated in."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("ALTER TABLE alerts SET (fillfactor = 70)")
    op.execute("ALTER TABLE deliveries SET (fillfactor = 45)")
    op.alter_column("alerts", "body", nullable=True)
    op.add_column("alerts", sa.Column("name", sa.Text(collation="C")))
    op.execute("UPDATE alerts SET name = coalesce(body ->> 'name', '')")
    op.alter_column("alerts", "name", nullable=False)
    op.create_index("alerts_by_name", "alerts", ["name", "id"])
