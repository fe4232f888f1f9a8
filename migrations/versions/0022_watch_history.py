"""Heartbeats' runs and pings, and the uptime of check targets."""

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    pass
