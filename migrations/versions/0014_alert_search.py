"""Alerts keep what they are searched and grouped by."""

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    pass
