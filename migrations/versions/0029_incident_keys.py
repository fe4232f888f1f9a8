"""Give an incident a new key at its paging service once it has been acknowledged."""

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    pass
