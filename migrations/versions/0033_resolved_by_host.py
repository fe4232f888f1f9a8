"""Only resolved alerts are indexed by host, so a new alert does not pay for it."""

import sqlalchemy as sa
from alembic import op

revision = "0033"
down_revision = "0032"


def upgrade() -> None:
    op.drop_index("alerts_by_host")
    is_resolved = sa.text("state = 'resolved'")
    op.create_index("alerts_by_host", "alerts", ["host", "id"], postgresql_where=is_resolved)
