from datetime import datetime
from typing import Protocol

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Index, Integer, Table, Text

from app.domain.jobs.model import StateVersion
from app.store.db import Timestamp, metadata

approvals = Table(
    "approvals",
    metadata,
    Column("id", BigInteger, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("state", Text, nullable=False),
    Column("salt", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("expires_at", Timestamp, nullable=False),
    # Null once the reminder has been sent.
    Column("remind_at", Timestamp),
    Column("decided_at", Timestamp),
    Column("decided_by", Text),
    Column("reason", Text),
    # The API has no tools, so it asks a job worker to read the workspace's state or the commit.
    Column("readings_asked", Integer, nullable=False, server_default="0"),
    Column("readings_done", Integer, nullable=False, server_default="0"),
    Column("state_version", JSON(none_as_null=True)),
    Index("approvals_by_state", "state", "id"),
)


class ApprovalRow(Protocol):
    id: int
    state: str
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    reason: str | None
    salt: str
    state_version: StateVersion | None
