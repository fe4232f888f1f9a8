from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    Identity,
    Index,
    LargeBinary,
    Table,
    Text,
    text,
)

from app.store.db import Timestamp, metadata

# One row. Writers raise the revision first, which also locks out other writers.
config_head = Table(
    "config_head",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("master_key_fingerprints", JSON, nullable=False, server_default="[]"),
)

# An edit ends one row and adds another, so any past revision can be read back.
config_items = Table(
    "config_items",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("spec", JSON, nullable=False),
    Column("since_revision", BigInteger, nullable=False),
    Column("until_revision", BigInteger),
    # Null if an older release saved it.
    Column("saved_at", Timestamp),
    Index(
        "config_items_current",
        "kind",
        "name",
        unique=True,
        postgresql_where=text("until_revision IS NULL"),
    ),
)

# Items that a configuration file has applied.
managed_items = Table(
    "managed_items",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("origin", Text, nullable=False),
)

# A write raises the revision, so that every process reads these again.
stored_secrets = Table(
    "stored_secrets",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # The value, encrypted once under each master key.
    Column("sealed", ARRAY(LargeBinary), nullable=False),
    # Whoever wrote this value had the execute permission.
    Column("is_for_jobs", Boolean, nullable=False),
    Column("was_given_to_job", Boolean, nullable=False, server_default="false"),
    Column("created_at", Timestamp, nullable=False),
    Column("updated_at", Timestamp, nullable=False),
    Column("updated_by", Text, nullable=False),
)
