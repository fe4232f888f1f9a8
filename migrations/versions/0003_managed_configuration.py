"""Items that a file manages, each delivery's failed attempts, and what workers lack."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "managed_items",
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("origin", sa.Text(), nullable=False),
    )
    op.add_column("deliveries", sa.Column("failures", JSONB()))
    op.add_column("workers", sa.Column("revision", sa.BigInteger()))
    op.add_column("workers", sa.Column("lacks", sa.JSON(), nullable=False, server_default="[]"))
    only_notices = sa.text("job_id IS NOT NULL")
    op.create_index("deliveries_by_job", "deliveries", ["job_id"], postgresql_where=only_notices)
