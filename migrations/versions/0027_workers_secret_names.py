"""The names of the secrets that each worker has as variables or files."""

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    pass
