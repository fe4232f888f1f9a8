"""The checks at the start of a job, and pausing automation."""

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    pass
