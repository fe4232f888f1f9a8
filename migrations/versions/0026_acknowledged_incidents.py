"""Remember which incidents Tocsin has acknowledged at a paging service."""

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    pass
