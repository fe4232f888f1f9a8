from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Column,
    Identity,
    Index,
    Integer,
    SmallInteger,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from app.store.db import Timestamp, metadata

deliveries = Table(
    "deliveries",
    metadata,
    # Assigned while the key is locked, so it orders one key's messages.
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("channel", Text(collation="C"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("key", Text(collation="C"), nullable=False),
    Column("group_key", Text),
    Column("alert_id", BigInteger),
    Column("event_id", BigInteger),
    Column("job_id", BigInteger),
    Column("state", Text(collation="C"), nullable=False),
    Column("created_at", Timestamp, nullable=False),
    # The start of the retry window. A replay moves it.
    Column("queued_at", Timestamp, nullable=False),
    Column("not_before", Timestamp, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease_token", BigInteger),
    Column("leased_until", Timestamp),
    Column("last_attempt_at", Timestamp),
    Column("last_error", Text),
    Column("finished_at", Timestamp),
    Column("note", Text),
    # How many rows shared its last attempt, if it is in a group.
    Column("group_size", Integer),
    # When it was passed to its channel's fallback, and for a page, to the next contact.
    Column("rerouted_at", Timestamp),
    # The time and the error of its first and latest failed attempts.
    Column("failures", JSONB),
    # A person, if `address` is set. Otherwise one of the channel's addresses, or empty for all.
    Column("recipient", Text(collation="C"), nullable=False, server_default=""),
    # Pending rows are sent by urgency, then by turn. The turn is null once the row has finished.
    Column("urgency", SmallInteger, nullable=False, server_default="1"),
    Column("turn", BigInteger, server_default="0"),
    # A hash of its channel, urgency and alert name, while it waits for its first attempt.
    Column("turn_key", BigInteger),
    # Its ordinary retries are over. It is still tried only because its alert fires.
    Column("is_overdue", Boolean, nullable=False, server_default="false"),
    # Its usual form was refused.
    Column("is_plain", Boolean, nullable=False, server_default="false"),
    # It is counted in a summary, whose key is then its group key.
    Column("is_summarised", Boolean, nullable=False, server_default="false"),
    # A withdrawn row is looked at again then, when the configuration changes, or when the alert
    # that inhibits it ends.
    Column("resume_at", Timestamp),
    Column("withdrawn_revision", BigInteger),
    Column("inhibited_by", BigInteger),
    Column("message_id", Text),
    # A person's address. Such a row has no turn, so the channel's own queue never sees it.
    Column("address", Text(collation="C")),
    # The row of `pages` of its latest attempt. Rows that left as one message share it.
    Column("page_id", BigInteger),
    # When this page counted as failed, so that the next contact was due.
    Column("unreached_at", Timestamp),
    # It waits for a runbook until then. Unlike `not_before`, no other row can take it along sooner.
    Column("held_until", Timestamp),
    # Each index of pending rows says "pending" in its own way, and a query says it in the way of
    # the index that it needs. The planner then has no choice, whatever its statistics are.
    Index(
        "deliveries_ready",
        "channel",
        "urgency",
        "turn",
        "id",
        "not_before",
        postgresql_where=text("turn IS NOT NULL"),
    ),
    Index("deliveries_turns", "turn_key", "turn", postgresql_where=text("turn_key IS NOT NULL")),
    Index("deliveries_order", "key", "channel", "id", postgresql_where=text("finished_at IS NULL")),
    Index(
        "deliveries_gathering",
        "channel",
        "group_key",
        "id",
        postgresql_where=text("group_key IS NOT NULL AND state = 'pending'"),
    ),
    Index(
        "deliveries_finished", "channel", "state", "id", postgresql_where=text("state <> 'pending'")
    ),
    Index("deliveries_summarised", "group_key", postgresql_where=text("is_summarised")),
    Index("deliveries_resumable", "id", postgresql_where=text("resume_at IS NOT NULL")),
    Index("deliveries_by_alert", "alert_id"),
    Index("deliveries_by_job", "job_id", postgresql_where=text("job_id IS NOT NULL")),
    Index(
        "deliveries_to_people",
        "recipient",
        "channel",
        "address",
        postgresql_where=text("address IS NOT NULL AND state = 'pending'"),
    ),
    Index(
        "deliveries_pages",
        "recipient",
        "id",
        postgresql_where=text("address IS NOT NULL AND kind = 'fired'"),
    ),
    Index(
        "deliveries_unreached",
        "id",
        postgresql_where=text("unreached_at IS NOT NULL AND rerouted_at IS NULL"),
    ),
    # With room on its page, a row is leased without touching any index.
    postgresql_with={"fillfactor": 45},
)

# A group sends nothing until then: its message is in flight, or its interval is running.
group_holds = Table(
    "group_holds",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("group_key", Text, primary_key=True),
    Column("held_until", Timestamp, nullable=False),
    Column("lease_token", BigInteger),
)

# The state of each channel's rate limit.
channel_paces = Table(
    "channel_paces",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("spent_until", Timestamp, nullable=False),
    # Since then it has used every slot.
    Column("busy_since", Timestamp),
    # When its backlog was last measured against its rate.
    Column("measured_at", Timestamp),
    # The summary that is still gathering, and when it leaves.
    Column("summary_key", Text),
    Column("summary_at", Timestamp),
)

# Channels that are turned off, or have yet to be sent what they missed meanwhile.
channels_off = Table(
    "channels_off",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("since", Timestamp, nullable=False),
    # Once it is on again, the last alert that it has caught up with.
    Column("caught_up_to", BigInteger, nullable=False, server_default="0"),
)

# The incidents that summaries have opened at paging services.
open_summaries = Table(
    "open_summaries",
    metadata,
    Column("key", Text, primary_key=True),
    Column("channel", Text(collation="C"), nullable=False),
)

channel_health = Table(
    "channel_health",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("first_try_failures", Integer, nullable=False, server_default="0"),
    Column("retries_held_until", Timestamp),
    Column("first_tries_held_until", Timestamp),
    Column("paused_until", Timestamp),
    Column("is_answering", Boolean, nullable=False, server_default="false"),
    Column("last_error", Text),
    Column("last_error_at", Timestamp),
    Column("last_delivered_at", Timestamp),
)

contact_health = Table(
    "contact_health",
    metadata,
    Column("person", Text(collation="C"), primary_key=True),
    Column("channel", Text(collation="C"), primary_key=True),
    Column("address", Text(collation="C"), primary_key=True),
    Column("failures", Integer, nullable=False),
    Column("failing_since", Timestamp),
    Column("paused_until", Timestamp),
    Column("last_error", Text),
    Column("last_error_at", Timestamp),
    Column("last_delivered_at", Timestamp),
    Column("pages_spent_until", Timestamp),
    Column("updates_spent_until", Timestamp),
    Column("last_urgency", SmallInteger),
)

# Each recent attempt to send a person a message. It is committed before the attempt starts.
pages = Table(
    "pages",
    metadata,
    # Random, so that no id is used twice, even after a restore.
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("person", Text(collation="C"), nullable=False),
    Column("channel", Text(collation="C"), nullable=False),
    # What its link may acknowledge. Empty for a test or an update.
    Column("alert_ids", ARRAY(BigInteger), nullable=False),
    # The limit that it counts towards, such as "calls".
    Column("counts_as", Text),
    Column("created_at", Timestamp, nullable=False),
    # When its link, or a key press, did each. It does each only once.
    Column("acknowledged_at", Timestamp),
    Column("silenced_at", Timestamp),
    Index("pages_by_person", "person", "created_at"),
)

# Who was on call when hand-over messages were last queued. Null is no one.
rota_duties = Table(
    "rota_duties",
    metadata,
    Column("rota", Text, primary_key=True),
    Column("person", Text),
)
