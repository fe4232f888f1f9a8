from sqlalchemy import BigInteger, Column, Index, Table, Text

from app.store.db import metadata

# The inhibition keys (`token`) of the firing alerts that can inhibit others.
inhibitors = Table(
    "inhibitors",
    metadata,
    Column("token", Text(collation="C"), primary_key=True),
    Column("alert_id", BigInteger, primary_key=True),
    Column("inhibition", Text, nullable=False),
    Index("inhibitors_by_alert", "alert_id"),
)
