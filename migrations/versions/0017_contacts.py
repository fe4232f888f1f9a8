"""Messages to one person, the health of each contact, and hand-overs."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

TIME = sa.DateTime(timezone=True)
NAME = sa.Text(collation="C")


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("address", NAME))
    op.add_column("deliveries", sa.Column("page_id", sa.BigInteger))
    op.add_column("deliveries", sa.Column("unreached_at", TIME))
    op.create_index(
        "deliveries_to_people",
        "deliveries",
        ["recipient", "channel", "address"],
        postgresql_where=sa.text("address IS NOT NULL AND state = 'pending'"),
    )
    op.create_index(
        "deliveries_unreached",
        "deliveries",
        ["id"],
        postgresql_where=sa.text("unreached_at IS NOT NULL AND rerouted_at IS NULL"),
    )
    op.create_table(
        "contact_health",
        sa.Column("person", NAME, primary_key=True),
        sa.Column("channel", NAME, primary_key=True),
        sa.Column("address", NAME, primary_key=True),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("failing_since", TIME),
        sa.Column("paused_until", TIME),
        sa.Column("last_error", sa.Text),
        sa.Column("last_error_at", TIME),
        sa.Column("last_delivered_at", TIME),
        sa.Column("pages_spent_until", TIME),
        sa.Column("updates_spent_until", TIME),
        sa.Column("last_urgency", sa.SmallInteger),
    )
    op.create_table(
        "pages",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("person", NAME, nullable=False),
        sa.Column("channel", NAME, nullable=False),
        sa.Column("alert_ids", sa.ARRAY(sa.BigInteger), nullable=False),
        sa.Column("counts_as", sa.Text),
        sa.Column("created_at", TIME, nullable=False),
    )
    op.create_index("pages_by_person", "pages", ["person", "created_at"])
    op.create_table(
        "rota_duties",
        sa.Column("rota", sa.Text, primary_key=True),
        sa.Column("person", sa.Text),
    )
