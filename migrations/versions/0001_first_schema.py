"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)
# Compared byte by byte, which is faster and does not change with the system's locales.
BYTEWISE = sa.Text(collation="C")


def upgrade() -> None:
    op.execute(
        "CREATE FUNCTION tocsin_now() RETURNS timestamptz LANGUAGE sql RETURN clock_timestamp()"
    )
    op.execute("CREATE SEQUENCE event_ids")
    op.execute("CREATE SEQUENCE job_ids")
    _create_access()
    _create_configuration()
    _create_ledger()
    _create_alerts()
    _create_outbox()
    _create_jobs()
    _create_watching()
    _create_housekeeping()
    _make_audit_append_only()
    op.execute("INSERT INTO config_head (only_row, revision) VALUES (true, 0)")
    op.execute("INSERT INTO listening VALUES (true, tocsin_now(), tocsin_now())")


def _create_access() -> None:
    op.create_table(
        "tokens",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "audit_entries",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )


def _create_configuration() -> None:
    op.create_table(
        "config_head",
        sa.Column("only_row", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("master_key_fingerprints", sa.JSON(), server_default="[]", nullable=False),
        sa.PrimaryKeyConstraint("only_row"),
    )
    op.create_table(
        "config_items",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("since_revision", sa.BigInteger(), nullable=False),
        sa.Column("until_revision", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "config_items_current",
        "config_items",
        ["kind", "name"],
        unique=True,
        postgresql_where=sa.text("until_revision IS NULL"),
    )
    op.create_table(
        "silences",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("matchers", sa.JSON(), nullable=False),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("starts_at", TIME, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("ended_by", sa.Text()),
        sa.Column("swallowed", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("silences_by_end", "silences", ["expires_at"])


def _create_ledger() -> None:
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("received_at", TIME, nullable=False),
        sa.Column("source", BYTEWISE, nullable=False),
        sa.Column("key", BYTEWISE, nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("outcome", BYTEWISE, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("alert_id", sa.BigInteger()),
        sa.Column("anchor_id", sa.BigInteger()),
        sa.Column("raw_id", sa.Uuid(as_uuid=False)),
        sa.Column("body", sa.JSON()),
        sa.Column("decisions", sa.JSON()),
        sa.Column("has_rule_error", sa.Boolean()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_by_alert", "events", ["alert_id"])
    op.create_index("events_by_outcome", "events", ["outcome", "id"])
    op.create_index("events_by_source", "events", ["source", "id"])
    op.create_index(
        "events_thin", "events", ["anchor_id"], postgresql_where=sa.text("body IS NULL")
    )
    op.create_index(
        "events_with_rule_error", "events", ["id"], postgresql_where=sa.text("has_rule_error")
    )
    op.create_table(
        "raw_bodies",
        sa.Column("id", sa.Uuid(as_uuid=False), nullable=False),
        sa.Column("received_at", TIME, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )


def _create_alerts() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("key", BYTEWISE, nullable=False),
        sa.Column("source", BYTEWISE, nullable=False),
        sa.Column("host", BYTEWISE, nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("state", BYTEWISE, nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("sender_started_at", TIME),
        sa.Column("fired_at", TIME, nullable=False),
        sa.Column("last_seen_at", TIME, nullable=False),
        sa.Column("repeats", sa.BigInteger(), nullable=False),
        sa.Column("anchor_id", sa.BigInteger()),
        sa.Column("anchor_at", TIME),
        sa.Column("expires_at", TIME),
        sa.Column("owed_at", TIME),
        sa.Column("owed_revision", sa.BigInteger()),
        sa.Column("told", sa.JSON(), nullable=False),
        sa.Column("acted", sa.JSON(), nullable=False),
        sa.Column("acknowledged_at", TIME),
        sa.Column("acknowledged_by", sa.Text()),
        sa.Column("acknowledged_note", sa.Text()),
        sa.Column("resolved_at", TIME),
        sa.Column("ending", sa.Text()),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("alerts_by_host", "alerts", ["host", "id"])
    op.create_index("alerts_by_source", "alerts", ["source", "id"])
    op.create_index("alerts_by_state", "alerts", ["state", "id"])
    op.create_index(
        "alerts_expiring",
        "alerts",
        ["expires_at"],
        postgresql_where=sa.text("expires_at IS NOT NULL"),
    )
    op.create_index(
        "alerts_one_open",
        "alerts",
        ["key"],
        unique=True,
        postgresql_where=sa.text("resolved_at IS NULL"),
    )
    op.create_index(
        "alerts_owed", "alerts", ["id"], postgresql_where=sa.text("owed_at IS NOT NULL")
    )
    op.create_table(
        "resolutions",
        sa.Column("key", BYTEWISE, nullable=False),
        sa.Column("received_at", TIME, nullable=False),
        sa.Column("sender_ended_at", TIME),
        sa.Column("alert_id", sa.BigInteger()),
        sa.Column("anchor_id", sa.BigInteger(), nullable=False),
        sa.Column("anchor_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("resolutions_by_age", "resolutions", ["anchor_at"])
    op.create_table(
        "watchdogs",
        sa.Column("key", BYTEWISE, nullable=False),
        sa.Column("source", BYTEWISE, nullable=False),
        sa.Column("armed_at", TIME, nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.Column("due_at", TIME),
        sa.Column("anchor_id", sa.BigInteger(), nullable=False),
        sa.Column("anchor_at", TIME, nullable=False),
        sa.Column("alarm", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "rule_fires",
        sa.Column("account", BYTEWISE, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("fired_at", TIME, nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("account", "number"),
    )
    op.create_index("rule_fires_by_age", "rule_fires", ["fired_at"])


def _create_outbox() -> None:
    op.create_table(
        "deliveries",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("channel", BYTEWISE, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", BYTEWISE, nullable=False),
        sa.Column("group_key", sa.Text()),
        sa.Column("alert_id", sa.BigInteger()),
        sa.Column("event_id", sa.BigInteger()),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("state", BYTEWISE, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("queued_at", TIME, nullable=False),
        sa.Column("not_before", TIME, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("lease_token", sa.BigInteger()),
        sa.Column("leased_until", TIME),
        sa.Column("last_attempt_at", TIME),
        sa.Column("last_error", sa.Text()),
        sa.Column("finished_at", TIME),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("deliveries_by_alert", "deliveries", ["alert_id"])
    op.create_index(
        "deliveries_order",
        "deliveries",
        ["key", "channel", "id"],
        postgresql_where=sa.text("finished_at IS NULL"),
    )
    op.create_index("deliveries_queue", "deliveries", ["channel", "state", "id"])
    op.create_table(
        "channel_health",
        sa.Column("channel", BYTEWISE, nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("first_try_failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("retries_held_until", TIME),
        sa.Column("first_tries_held_until", TIME),
        sa.Column("probing_until", TIME),
        sa.Column("last_error", sa.Text()),
        sa.Column("last_error_at", TIME),
        sa.Column("last_delivered_at", TIME),
        sa.PrimaryKeyConstraint("channel"),
    )


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("action", sa.JSON(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("plan_job_id", sa.BigInteger()),
        sa.Column("is_gated", sa.Boolean(), nullable=False),
        sa.Column("approval_ttl", sa.Interval(), nullable=False),
        sa.Column("verify_within", sa.Interval()),
        sa.Column("rule", sa.Text()),
        sa.Column("schedule", sa.Text()),
        sa.Column("person", sa.Text()),
        sa.Column("alert_id", sa.BigInteger()),
        sa.Column("alert_key", BYTEWISE),
        sa.Column("event_id", sa.BigInteger()),
        sa.Column("event", sa.JSON(none_as_null=True)),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("started_at", TIME),
        sa.Column("finished_at", TIME),
        sa.Column("worker", sa.Text()),
        sa.Column("lease_token", sa.Text()),
        sa.Column("leased_until", TIME),
        sa.Column("holds_key", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("cancelled_by", sa.Text()),
        sa.Column("exit_code", sa.Integer()),
        sa.Column("error", sa.Text()),
        sa.Column("commit", sa.Text()),
        sa.Column("result", sa.JSON(none_as_null=True)),
        sa.Column("state_version", sa.JSON(none_as_null=True)),
        sa.Column("bar", sa.Text()),
        sa.Column("verification", sa.Text()),
        sa.Column("is_unreported", sa.Boolean(), server_default="false", nullable=False),
        sa.CheckConstraint(
            "kind <> 'tofu-apply' OR (is_gated AND plan_job_id IS NOT NULL)",
            name="applies_are_gated",
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "jobs_bearing_on_alert",
        "jobs",
        ["alert_key"],
        postgresql_where=sa.text(
            "finished_at IS NULL OR bar IS NOT NULL OR verification = 'pending'"
        ),
    )
    op.create_index("jobs_by_alert", "jobs", ["alert_id"])
    op.create_index("jobs_by_key", "jobs", ["key", "id"])
    op.create_index(
        "jobs_by_plan", "jobs", ["plan_job_id"], postgresql_where=sa.text("plan_job_id IS NOT NULL")
    )
    op.create_index("jobs_by_rule", "jobs", ["rule", "id"])
    op.create_index("jobs_by_schedule", "jobs", ["schedule", "state", "finished_at"])
    op.create_index("jobs_by_state", "jobs", ["state", "id"])
    op.create_index(
        "jobs_one_per_key", "jobs", ["key"], unique=True, postgresql_where=sa.text("holds_key")
    )
    op.create_index("jobs_unreported", "jobs", ["id"], postgresql_where=sa.text("is_unreported"))
    op.create_table(
        "job_output",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "position"),
    )
    op.create_table(
        "plans",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id"),
    )
    op.create_table(
        "approvals",
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("remind_at", TIME),
        sa.Column("decided_at", TIME),
        sa.Column("decided_by", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("readings_asked", sa.Integer(), server_default="0", nullable=False),
        sa.Column("readings_done", sa.Integer(), server_default="0", nullable=False),
        sa.Column("state_version", sa.JSON(none_as_null=True)),
        sa.ForeignKeyConstraint(["id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("approvals_by_state", "approvals", ["state", "id"])
    op.create_table(
        "schedule_times",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("timing", sa.Text(), nullable=False),
        sa.Column("timed_since", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )


def _create_watching() -> None:
    op.create_table(
        "monitor_watches",
        sa.Column("key", BYTEWISE, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("since", TIME, nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("fired_as", sa.Text()),
        sa.Column("cleared_at", TIME),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "evaluator",
        sa.Column("only_row", sa.Boolean(), nullable=False),
        sa.Column("evaluated_at", TIME, nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.Column("restarts", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("only_row"),
    )
    op.create_table(
        "workers",
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("queues", sa.JSON(), nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("host", "process"),
    )
    op.create_table(
        "check_times",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "check_targets",
        sa.Column("key", BYTEWISE, nullable=False),
        sa.Column("check", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("settled", sa.Text()),
        sa.Column("has_fired", sa.Boolean(), nullable=False),
        sa.Column("streak", sa.Integer(), nullable=False),
        sa.Column("ring", sa.JSON(), nullable=False),
        sa.Column("certificate_expires_at", TIME),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(op.f("ix_check_targets_check"), "check_targets", ["check"])
    op.create_table(
        "heartbeat_times",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("last_ping_at", TIME),
        sa.Column("late_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_index(op.f("ix_heartbeat_times_late_at"), "heartbeat_times", ["late_at"])
    op.create_table(
        "log_losses",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("alerts_over_cap", sa.BigInteger(), nullable=False),
        sa.Column("field_names", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("source"),
    )


def _create_housekeeping() -> None:
    op.create_table(
        "sweeps",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("interval", sa.Interval(), nullable=False),
        sa.Column("finished_at", TIME, nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "listening",
        sa.Column("only_row", sa.Boolean(), nullable=False),
        sa.Column("since", TIME, nullable=False),
        sa.Column("until", TIME, nullable=False),
        sa.PrimaryKeyConstraint("only_row"),
    )
    op.create_table(
        "restore_drills",
        sa.Column("verified_at", TIME, nullable=False),
        sa.Column("backup_taken_at", TIME, nullable=False),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("verified_at"),
    )


def _make_audit_append_only() -> None:
    op.execute(
        """
        CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE EXCEPTION 'the audit trail is append-only';
        END $$;

        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_entries
        FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();
        """
    )
