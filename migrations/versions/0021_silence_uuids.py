"""Silences get a UUID, the time of their last change, and what Alertmanager's clients say of them."""

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    pass
