"""Conditions that flap, and the resolves that are held for them."""

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    pass
