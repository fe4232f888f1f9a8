"""Only alerts are scanned in parallel, and not the silences that each worker looks them up in."""

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    pass
