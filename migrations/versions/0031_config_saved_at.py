"""Remember when each version of an item was saved."""

import sqlalchemy as sa
from alembic import op

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    op.add_column("config_items", sa.Column("saved_at", sa.DateTime(timezone=True)))
