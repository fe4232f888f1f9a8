"""Runs of runbooks, and their steps."""

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    pass
