"""What Alertmanager's API says of a silence."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    new_uuid = sa.text("gen_random_uuid()")
    op.add_column("silences", sa.Column("uuid", sa.Uuid, nullable=False, server_default=new_uuid))
    op.add_column("silences", sa.Column("updated_at", sa.DateTime(timezone=True)))
    op.add_column("silences", sa.Column("on_behalf_of", sa.Text))
    op.add_column("silences", sa.Column("annotations", sa.JSON))
    op.create_index("silences_by_uuid", "silences", ["uuid"], unique=True)
