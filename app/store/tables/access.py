from sqlalchemy import JSON, BigInteger, Column, Identity, LargeBinary, Table, Text

from app.store.db import Timestamp, metadata

tokens = Table(
    "tokens",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Timestamp, nullable=False),
    Column("created_by", Text, nullable=False),
)

# A trigger refuses every update, delete and truncate.
audit_entries = Table(
    "audit_entries",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("at", Timestamp, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("details", JSON, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),
    # The identity provider, and its own id for this person.
    Column("subject", Text, unique=True),
    Column("link_digest", Text, unique=True),
    Column("link_expires_at", Timestamp),
    Column("created_at", Timestamp, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("signed_in_at", Timestamp),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("user_id", BigInteger, nullable=False),
    Column("method", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("expires_at", Timestamp, nullable=False),
)

sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("key", Text, nullable=False, index=True),
    Column("at", Timestamp, nullable=False),
)

# A form that was posted to the console. The same post again gets the same answer.
form_submissions = Table(
    "form_submissions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("created_at", Timestamp, nullable=False, index=True),
    # Encrypted with a key that only the browser's session holds. Null while the action runs.
    Column("answer", LargeBinary),
)
