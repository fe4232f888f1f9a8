from sqlalchemy import JSON, BigInteger, Boolean, Column, Table, Text

from app.store.db import Timestamp, metadata

# One row: the latest continuous period in which some API process could accept hooks.
listening = Table(
    "listening",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("since", Timestamp, nullable=False),
    Column("until", Timestamp, nullable=False),
)


# What each log source has had to leave out.
log_losses = Table(
    "log_losses",
    metadata,
    Column("source", Text, primary_key=True),
    Column("alerts_over_cap", BigInteger, nullable=False),
    Column("field_names", JSON, nullable=False),
)
