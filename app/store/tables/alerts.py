from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Index,
    LargeBinary,
    Table,
    Text,
    literal_column,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from app.store.db import Timestamp, metadata

alerts = Table(
    "alerts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text(collation="C"), nullable=False),
    Column("source", Text(collation="C"), nullable=False),
    Column("host", Text(collation="C"), nullable=False),
    Column("severity", Text, nullable=False),
    Column("state", Text(collation="C"), nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("started_at", Timestamp, nullable=False),
    Column("sender_started_at", Timestamp),
    Column("fired_at", Timestamp, nullable=False),
    # For this, `repeats` and `anchor_at`, an open alert's row in `sightings` is newer.
    Column("last_seen_at", Timestamp, nullable=False),
    Column("repeats", BigInteger, nullable=False),
    Column("anchor_id", BigInteger),
    Column("anchor_at", Timestamp),
    # When to decide again on what was suppressed, and the revision that suppressed it.
    Column("owed_at", Timestamp),
    Column("owed_revision", BigInteger),
    # The highest severity rank that each channel was notified of, and each rule acted on.
    Column("told", JSON, nullable=False),
    Column("acted", JSON, nullable=False),
    Column("acknowledged_at", Timestamp),
    Column("acknowledged_by", Text),
    Column("acknowledged_note", Text),
    Column("resolved_at", Timestamp),
    Column("ending", Text),
    # Null while the event that opened it says the same. Read it through `alert_queries.BODY`.
    Column("body", JSON),
    Column("groups", JSON),
    Column("clocks", JSON),
    Column("escalate_at", Timestamp),
    Column("inhibited_by", BigInteger),
    Column("inhibition_token", Text(collation="C")),
    Column("name", Text(collation="C"), nullable=False),
    Column("supersedes", BigInteger),
    Column("flap_id", BigInteger),
    Column("flapping_until", Timestamp),
    Column("first_acknowledged_at", Timestamp),
    Column("recovery", Text),
    # Taken from the body, so that a search reads this table alone.
    Column("search_fields", Text(collation="C")),
    Column("search_words", Text(collation="C")),
    # A `Paging`. It holds people's addresses, so no view shows it.
    Column("paging", JSON),
    Column("unreached_at", Timestamp),
    # A `PageHold`, and a list of `Evidence`.
    Column("hold", JSON),
    Column("evidence", JSON),
    # A `Peak`.
    Column("peak", JSON),
    Column("decision_digest", BigInteger),
    # The pipeline asks by `resolved_at` and lists ask by `state`, so that out-of-date
    # statistics cannot make the planner choose the wrong index.
    Index("alerts_one_open", "key", unique=True, postgresql_where=text("resolved_at IS NULL")),
    Index("alerts_ended_by_key", "key", "id", postgresql_where=text("resolved_at IS NOT NULL")),
    Index("alerts_by_state", "state", "id"),
    Index("alerts_by_source", "source", "id"),
    Index("alerts_by_name", "name", "id"),
    # Open alerts are few enough to read, and a new one would pay most for this index.
    Index("alerts_by_host", "host", "id", postgresql_where=text("state = 'resolved'")),
    Index("alerts_owed", "id", postgresql_where=text("owed_at IS NOT NULL")),
    Index("alerts_escalating", "escalate_at", postgresql_where=text("escalate_at IS NOT NULL")),
    Index(
        "alerts_acknowledged",
        "acknowledged_at",
        postgresql_where=text("acknowledged_at IS NOT NULL"),
    ),
    # Most alerts are warnings, so leaving those out keeps this index small.
    Index(
        "alerts_unusual", "state", "severity", "id", postgresql_where=text("severity <> 'warning'")
    ),
    Index(
        "alerts_by_group",
        literal_column("(groups::jsonb)").label("groups"),
        postgresql_ops={"groups": "jsonb_path_ops"},
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
        postgresql_where=text("groups IS NOT NULL AND ending IS NULL"),
    ),
    Index("alerts_unreached", "unreached_at", postgresql_where=text("unreached_at IS NOT NULL")),
    Index("alerts_inhibited", "id", postgresql_where=text("inhibited_by IS NOT NULL")),
    # With room on its page, an alert is often updated without touching any index.
    postgresql_with={"fillfactor": 70},
)

# The pipeline never loads these, and writes them only when an alert's event says something new.
ALERT_CONTENT = ("body", "search_fields", "search_words")

resolutions = Table(
    "resolutions",
    metadata,
    Column("key", Text(collation="C"), primary_key=True),
    Column("received_at", Timestamp, nullable=False),
    Column("sender_ended_at", Timestamp),
    Column("alert_id", BigInteger),
    Column("anchor_id", BigInteger, nullable=False),
    Column("anchor_at", Timestamp, nullable=False),
    Column("stale_event_id", BigInteger),
    Column("stale_started_at", Timestamp),
    Column("recheck_at", Timestamp),
    Index("resolutions_by_age", "anchor_at"),
    Index("resolutions_to_recheck", "recheck_at", postgresql_where=text("recheck_at IS NOT NULL")),
)

# The columns are those of `FlapState`.
flaps = Table(
    "flaps",
    metadata,
    Column("key", Text(collation="C"), primary_key=True),
    Column("firings", JSON, nullable=False),
    Column("ended_at", Timestamp, nullable=False),
    Column("clocks", JSON),
    Column("flap_id", BigInteger),
    Column("alert_id", BigInteger),
    Column("settles_at", Timestamp),
    Column("held_channels", JSONB, nullable=False),
    Column("ended_alert", JSON),
    Index("flaps_by_age", "ended_at"),
    Index("flaps_under_way", "settles_at", postgresql_where=text("flap_id IS NOT NULL")),
)

# What changes with each repeat. A key has a row if its open alert has been repeated or can expire,
# or if Prometheus has recently posted it. No column but the key may have an index: a repeat then
# rewrites the row within its page, and logs only the bytes from its first change to its last.
sightings = Table(
    "sightings",
    metadata,
    Column("key", Text(collation="C"), primary_key=True),
    # The open alert, if there is one.
    Column("alert_id", BigInteger),
    # A list of `Series`, in MessagePack, which is less than half as long as JSON.
    Column("series", LargeBinary),
    Column("last_seen_at", Timestamp),
    # Null stands for none.
    Column("repeats", BigInteger),
    Column("expires_at", Timestamp),
    Column("anchor_at", Timestamp),
    # Set when there is no open alert.
    Column("forget_at", Timestamp),
    # One post may rewrite every row of a page.
    postgresql_with={"fillfactor": 45},
)

watchdogs = Table(
    "watchdogs",
    metadata,
    Column("key", Text(collation="C"), primary_key=True),
    Column("source", Text(collation="C"), nullable=False),
    Column("armed_at", Timestamp, nullable=False),
    Column("seen_at", Timestamp, nullable=False),
    Column("due_at", Timestamp),
    Column("anchor_id", BigInteger, nullable=False),
    Column("anchor_at", Timestamp, nullable=False),
    Column("alarm", JSON, nullable=False),
)


# The inhibition keys (`token`) of the firing alerts that can inhibit others.
inhibitors = Table(
    "inhibitors",
    metadata,
    Column("token", Text(collation="C"), primary_key=True),
    Column("alert_id", BigInteger, primary_key=True),
    Column("inhibition", Text, nullable=False),
    Index("inhibitors_by_alert", "alert_id"),
)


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
