"""The checks at the start of a job, and pausing automation."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for column in (
        sa.Column("cooldown_account", sa.Text(collation="C")),
        sa.Column("recheck_of", sa.BigInteger),
        sa.Column("waiting_reason", sa.Text),
        sa.Column("refusals", sa.JSON, nullable=False, server_default="[]"),
        sa.Column("apply_job_id", sa.BigInteger),
        sa.Column("cancel_reason", sa.Text),
        sa.Column("verified_at", sa.DateTime(timezone=True)),
    ):
        op.add_column("jobs", column)
    op.create_index("jobs_by_cooldown", "jobs", ["cooldown_account", "id"])
    op.execute(
        """
        UPDATE jobs SET apply_job_id = apply.id FROM jobs AS apply
        WHERE apply.plan_job_id = jobs.id AND jobs.kind <> jobs.action ->> 'kind'
        """
    )
    op.create_table(
        "job_pause",
        sa.Column("is_only_row", sa.Boolean, sa.CheckConstraint("is_only_row"), primary_key=True),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("paused_by", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
