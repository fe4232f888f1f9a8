from sqlalchemy import BigInteger, Column, Identity, Table, Text

from app.store.db import Timestamp, metadata

# Each process keeps all of these with its configuration, so a writer raises the revision.
rota_overrides = Table(
    "rota_overrides",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("rota", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("starts_at", Timestamp, nullable=False),
    Column("ends_at", Timestamp, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("comment", Text, nullable=False),
)

calendar_feeds = Table(
    "calendar_feeds",
    metadata,
    Column("person", Text, primary_key=True),
    # Of the token in the feed's address.
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Timestamp, nullable=False),
)
