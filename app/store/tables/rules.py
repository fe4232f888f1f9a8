from sqlalchemy import BigInteger, Column, Index, Table, Text

from app.store.db import Timestamp, metadata

# Kept by the rule's name, so that neither an edit nor a restart resets its cooldown or cap.
rule_fires = Table(
    "rule_fires",
    metadata,
    Column("account", Text(collation="C"), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("fired_at", Timestamp, nullable=False),
    Column("event_id", BigInteger, nullable=False),
    Index("rule_fires_by_age", "fired_at"),
)
