"""Remember the severity that an alert has fallen from."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("peak", sa.JSON))
