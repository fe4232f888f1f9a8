"""An index of the messages to each person."""

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    pass
