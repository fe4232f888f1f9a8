"""An index of the pages to each person."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.create_index(
        "deliveries_pages",
        "deliveries",
        ["recipient", "id"],
        postgresql_where=sa.text("address IS NOT NULL AND kind = 'fired'"),
    )
