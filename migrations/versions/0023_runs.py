"""Runs of runbooks, and their steps."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("run_id", sa.BigInteger))
    op.add_column("jobs", sa.Column("step", sa.Text))
    is_step = sa.text("run_id IS NOT NULL")
    op.create_index("jobs_by_run", "jobs", ["run_id", "id"], postgresql_where=is_step)
    op.create_table(
        "runs",
        sa.Column(
            "id", sa.BigInteger, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("runbook", sa.Text, nullable=False),
        sa.Column("is_open", sa.Boolean, nullable=False, server_default="true"),
        sa.Column("held_up_by", sa.Text),
    )
    op.create_index("runs_by_runbook", "runs", ["runbook", "id"])
    op.create_index("runs_open", "runs", ["id"], postgresql_where=sa.text("is_open"))
    op.create_table(
        "run_steps",
        sa.Column(
            "run_id", sa.BigInteger, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("job_id", sa.BigInteger),
        sa.Column("reached_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
    )
