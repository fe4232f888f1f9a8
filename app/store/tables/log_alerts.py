from sqlalchemy import JSON, BigInteger, Column, Table, Text

from app.store.db import metadata

# What each log source has had to leave out.
log_losses = Table(
    "log_losses",
    metadata,
    Column("source", Text, primary_key=True),
    Column("alerts_over_cap", BigInteger, nullable=False),
    Column("field_names", JSON, nullable=False),
)
