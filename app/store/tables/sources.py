from sqlalchemy import Boolean, Column, Table

from app.store.db import Timestamp, metadata

# One row: the latest continuous period in which some API process could accept hooks.
listening = Table(
    "listening",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("since", Timestamp, nullable=False),
    Column("until", Timestamp, nullable=False),
)
