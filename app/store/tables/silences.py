from sqlalchemy import JSON, BigInteger, Column, Identity, Index, Table, Text, Uuid, text

from app.store.db import Timestamp, metadata

silences = Table(
    "silences",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("matchers", JSON, nullable=False),
    Column("comment", Text, nullable=False),
    Column("starts_at", Timestamp, nullable=False),
    Column("expires_at", Timestamp, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("ended_by", Text),
    # How many events it has silenced.
    Column("swallowed", BigInteger, nullable=False),
    # The maintenance window that it is an occurrence of.
    Column("window", Text),
    # If it is set, only these alerts are silenced: each one's dedup key, by its id.
    Column("episodes", JSON(none_as_null=True)),
    # Its id in Alertmanager's API.
    Column("uuid", Uuid, nullable=False, server_default=text("gen_random_uuid()")),
    # Null for a silence from before this was recorded.
    Column("updated_at", Timestamp),
    # Whom the client named as the author. `created_by` is the token or user that it used.
    Column("on_behalf_of", Text),
    Column("annotations", JSON),
    Index("silences_by_uuid", "uuid", unique=True),
    Index("silences_by_end", "expires_at"),
    Index(
        "silences_by_window", "window", "starts_at", postgresql_where=text('"window" IS NOT NULL')
    ),
)

# The open alerts that each silence matches, in force or not. Lists read it, and so
# do the reminders when a silence ends.
silenced_alerts = Table(
    "silenced_alerts",
    metadata,
    Column("silence_id", BigInteger, primary_key=True),
    Column("alert_id", BigInteger, primary_key=True),
    Index("silenced_alerts_by_alert", "alert_id"),
    # A search of alerts cannot have parallel workers if its subquery on this table has some.
    postgresql_with={"parallel_workers": 0},
)
