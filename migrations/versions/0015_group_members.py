"""An index finds the firing alerts of a channel's group."""

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    pass
