"""The names of the secrets that each worker has as variables or files."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    column = sa.Column("local_secrets", sa.JSON(), nullable=False, server_default="[]")
    op.add_column("workers", column)
