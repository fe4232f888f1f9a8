"""Whom each alert pages, and whom each step found."""

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    pass
