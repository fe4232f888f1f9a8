"""Only alerts are scanned in parallel, and not the silences that each worker looks them up in."""

from alembic import op

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    op.execute("ALTER TABLE silenced_alerts SET (parallel_workers = 0)")
