"""The answers to the console's forms, so that each acts once."""

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    pass
