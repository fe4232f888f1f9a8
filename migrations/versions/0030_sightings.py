"""What each repeat of an alert changes, in a narrow table of its own."""

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    pass
