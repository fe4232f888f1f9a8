"""Let a silence cover only some episodes, and note what a page's link has done."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("silences", sa.Column("episodes", sa.JSON))
    op.add_column("pages", sa.Column("acknowledged_at", sa.DateTime(timezone=True)))
    op.add_column("pages", sa.Column("silenced_at", sa.DateTime(timezone=True)))
