"""Remember when each version of an item was saved."""

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    pass
