"""Pages that wait for a runbook, and the evidence that it attaches."""

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    pass
