"""An index finds the firing alerts of a channel's group."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.execute("""
        CREATE INDEX alerts_by_group ON alerts USING gin ((groups::jsonb) jsonb_path_ops)
        WITH (fastupdate = off) WHERE groups IS NOT NULL AND ending IS NULL
    """)
