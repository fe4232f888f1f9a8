from sqlalchemy import BigInteger, Column, Table

from app.store.db import Timestamp, metadata

restore_drills = Table(
    "restore_drills",
    metadata,
    Column("verified_at", Timestamp, primary_key=True),
    Column("backup_taken_at", Timestamp, nullable=False),
    Column("rows", BigInteger, nullable=False),
)
