"""Threads in chat, and the users whom Slack's members act as."""

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    pass
