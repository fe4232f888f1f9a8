"""What shows whether Tocsin is really working."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("sweeps", sa.Column("leased_until", sa.DateTime(timezone=True)))
    op.add_column("sweeps", sa.Column("lease_token", sa.Uuid))
    op.add_column("sweeps", sa.Column("problem", sa.Text))
    op.add_column("check_targets", sa.Column("due_since", sa.DateTime(timezone=True)))
    op.add_column("check_targets", sa.Column("was_quick", sa.Boolean))
