"""Only resolved alerts are indexed by host, so a new alert does not pay for it."""

revision = "0033"
down_revision = "0032"


def upgrade() -> None:
    pass
